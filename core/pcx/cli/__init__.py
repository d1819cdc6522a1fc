"""The `pcx` command: a thin layer over the Python API."""

from pcx.cli.app import main

__all__ = ["main"]
