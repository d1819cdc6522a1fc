"""Reads files of points and meshes. Each format's module has a function `read`."""
