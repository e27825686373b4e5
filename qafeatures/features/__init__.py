"""Features: values for each token, from plain functions. Only `pair` needs PyTorch."""
