"""Puts per-point results on all the points of their files, and writes them out."""
