"""Only names for annotations: headrace saves no models."""

from headrace._framework import unsupported as _unsupported

Asset = _unsupported.placeholder("saved_model.Asset")
LoadOptions = _unsupported.placeholder("saved_model.LoadOptions")
SaveOptions = _unsupported.placeholder("saved_model.SaveOptions")

_unsupported.explain_missing_names(__name__)
