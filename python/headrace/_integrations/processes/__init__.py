"""Running Python functions in other processes."""
