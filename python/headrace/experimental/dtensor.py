"""Keras imports this module, and uses it only to train on several devices. It has no members."""

from headrace._framework import unsupported as _unsupported

_unsupported.explain_missing_names(__name__)
