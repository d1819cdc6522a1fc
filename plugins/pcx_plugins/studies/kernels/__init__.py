"""`pcx compare`: the study of Zhao et al. (2020), for any kernels."""
