"""Streams data through a model, for all the interpreters of a run."""
