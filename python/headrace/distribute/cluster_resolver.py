"""The classes that find TensorFlow's clusters, which are only names here."""

from headrace._framework import unsupported as _unsupported

ClusterResolver = _unsupported.placeholder("distribute.cluster_resolver.ClusterResolver")
TFConfigClusterResolver = _unsupported.placeholder("distribute.cluster_resolver.TFConfigClusterResolver")
# Programs catch ValueError to learn that TensorFlow has no TPU.
TPUClusterResolver = _unsupported.placeholder("distribute.cluster_resolver.TPUClusterResolver", refusal=ValueError)

_unsupported.explain_missing_names(__name__)
