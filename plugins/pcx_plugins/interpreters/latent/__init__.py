"""What a model's latent code holds."""
