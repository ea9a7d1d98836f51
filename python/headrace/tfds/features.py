"""The kinds of feature in a dataset's info."""

from headrace._framework import unsupported as _unsupported
from headrace._integrations.tfds.features import (
    Audio as Audio,
    BBoxFeature as BBoxFeature,
    ClassLabel as ClassLabel,
    Dataset as Dataset,
    FeatureConnector as FeatureConnector,
    FeaturesDict as FeaturesDict,
    Image as Image,
    LabeledImage as LabeledImage,
    Scalar as Scalar,
    Sequence as Sequence,
    Tensor as Tensor,
    Text as Text,
    Translation as Translation,
    TranslationVariableLanguages as TranslationVariableLanguages,
    Video as Video,
)

_unsupported.explain_missing_names(__name__)
