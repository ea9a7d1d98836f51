"""The ragged ops."""
