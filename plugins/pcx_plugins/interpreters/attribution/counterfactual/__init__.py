"""The fewest points that change an answer, and the fewest that keep it."""
