"""The parsing ops."""
