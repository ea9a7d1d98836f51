"""The implementation of `headrace.data`. Private."""
