"""The array ops."""
