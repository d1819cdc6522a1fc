"""Internal consistency: the entropy of feature maps (Zhao et al., eqs. 6–8 and 13)."""
