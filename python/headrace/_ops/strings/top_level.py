"""The names of this family that stand directly in the package."""

from headrace._ops.strings.text import as_string, fingerprint

__all__ = ["as_string", "fingerprint"]
