"""How parts are found, loaded and given their options."""
