"""Changing how features are decoded."""

from headrace._framework import unsupported as _unsupported
from headrace._integrations.tfds.decoding import (
    Decoder as Decoder,
    PartialDecoding as PartialDecoding,
    SkipDecoding as SkipDecoding,
    make_decoder as make_decoder,
)

_unsupported.explain_missing_names(__name__)
