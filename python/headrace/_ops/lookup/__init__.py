"""The lookup ops."""
