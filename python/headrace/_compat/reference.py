"""`tensorflow.version` while headrace stands in: the release whose behaviour it is tested against."""

VERSION = "2.22.0"
