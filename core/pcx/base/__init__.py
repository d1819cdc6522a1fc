"""What every other folder builds on: errors, files, seeds, devices and compiled loops."""
