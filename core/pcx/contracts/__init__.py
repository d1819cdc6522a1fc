"""What models, data sets, kernels, readers and interpreters promise each other."""
