"""The math ops."""
