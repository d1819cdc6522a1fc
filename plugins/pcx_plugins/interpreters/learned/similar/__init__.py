"""Objects that are alike in the model's eyes, and what that says about the data."""
