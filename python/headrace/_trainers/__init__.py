"""Feeding JAX, PyTorch and Keras. Only `methods` can be imported without them."""
