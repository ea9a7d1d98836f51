"""The sparse ops."""
