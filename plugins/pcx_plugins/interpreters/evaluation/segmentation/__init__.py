"""Scores and shows a segmenter's classes."""
