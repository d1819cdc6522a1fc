"""Turns anyone's `nn.Module` into a `pcx.Model`, without changing it."""
