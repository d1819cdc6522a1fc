"""Distances between clouds, which the autoencoder and several interpreters share."""
