"""The signal ops."""
