"""What a network has learned across a whole data set, and what it should not have."""
