"""The image ops."""
