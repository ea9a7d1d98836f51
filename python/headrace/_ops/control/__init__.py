"""The control ops."""
