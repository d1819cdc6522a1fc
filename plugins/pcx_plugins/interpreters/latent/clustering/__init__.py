"""Groups of objects with similar latent codes (Rios et al., Figs. 3–7)."""
