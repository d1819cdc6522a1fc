"""Builds models from plugins, checkpoints and other people's networks."""
