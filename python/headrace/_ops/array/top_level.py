"""The names of this family that stand directly in the package."""

__all__: list[str] = []
