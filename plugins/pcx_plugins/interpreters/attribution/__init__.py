"""Which points, and which of their fields, made a model give its answer."""
