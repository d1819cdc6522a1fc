"""Experiments that train and judge several models."""
