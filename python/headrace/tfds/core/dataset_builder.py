"""Where tensorflow-datasets defines the class of its builders."""

from headrace._framework import unsupported as _unsupported
from headrace._integrations.tfds.builders import DatasetBuilder as DatasetBuilder

_unsupported.explain_missing_names(__name__)
