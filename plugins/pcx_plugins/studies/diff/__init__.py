"""`pcx diff`: how two models differ on the same objects."""
