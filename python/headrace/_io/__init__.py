"""Files and messages that Python reads and writes outside a pipeline."""
