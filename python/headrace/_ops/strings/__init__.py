"""The strings ops."""
