"""How `pcx.nn.PointConvolution` builds, verifies and runs a kernel."""
