"""Where the data lies, against where the features are active."""
