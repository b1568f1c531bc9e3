"""The two models as they were published, on the kernels that the default detector uses."""
