"""The settings for preparing a dataset. headrace prepares none."""

from headrace._framework import unsupported as _unsupported
from headrace._integrations.tfds.downloads import DownloadConfig as DownloadConfig, GenerateMode as GenerateMode

DownloadManager = _unsupported.placeholder("tfds.download.DownloadManager")

_unsupported.explain_missing_names(__name__)
