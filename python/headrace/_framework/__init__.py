"""Tensors, dtypes, tracing and structures: what every op is built on. Private."""
