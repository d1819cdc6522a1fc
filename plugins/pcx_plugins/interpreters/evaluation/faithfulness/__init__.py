"""Measures which of a run's explanations to trust."""
