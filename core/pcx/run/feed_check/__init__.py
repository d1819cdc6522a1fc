"""Stops a run whose model is fed otherwise than it was trained, which ruins it without an error."""
