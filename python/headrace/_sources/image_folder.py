"""Images in one folder for each class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from headrace import errors
from headrace._data.dataset import Dataset, VariantDataset
from headrace._framework.tensor import Tensor
from headrace._io import paths
from headrace._ops.image.codecs import decode_image
from headrace._ops.parsing.files import read_file

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp")
_MAX_DEPTH = 16


def _visible(folder: str) -> list[str]:
    return [name for name in paths.listdir(folder) if not name.startswith(".") and name != "__MACOSX"]


def _images(folder: str, depth: int = 0) -> Iterator[str]:
    """A folder's own images, then those below it. Asking what each name is would take a request for each image."""
    if depth > _MAX_DEPTH:
        raise errors.InvalidArgumentError(None, None, f"{folder} is over {_MAX_DEPTH} folders deep. Is a link a loop?")
    others = []
    for name in _visible(folder):
        if name.lower().endswith(_SUFFIXES):
            yield f"{folder}/{name}"
        else:
            others.append(f"{folder}/{name}")
    for inner in filter(paths.isdir, others):
        yield from _images(inner, depth + 1)


class ImageFolderDataset(VariantDataset):
    """(image, label) for each BMP, GIF, JPEG, PNG and WebP file under `directory`/<class>/, class by class.

    A label is an int64 index into `class_names`, which by default are all the folders' names, sorted. An image
    is uint8 [height, width, `channels`], or with `decode=False` the bytes of its file. Hidden files are left out.
    """

    def __init__(
        self,
        directory: Any,
        class_names: Sequence[str] | None = None,
        channels: int = 3,
        decode: bool = True,
        name: str | None = None,
    ) -> None:
        root = paths.decoded(directory)
        found = [each for each in _visible(root) if paths.isdir(paths.join(root, each))]
        self.class_names = found if class_names is None else list(class_names)
        if isinstance(class_names, str) or len(set(self.class_names)) != len(self.class_names):
            raise ValueError(f"class_names must be a list of different names, not {class_names!r}")
        if missing := sorted(set(self.class_names) - set(found)):
            raise errors.NotFoundError(None, None, f"{root} has no folder for the classes {missing}")
        classes = [list(_images(paths.join(root, each))) for each in self.class_names]
        self.file_paths = [path for images in classes for path in images]
        if not self.file_paths:
            message = f"There are no images in {root}/<class>/. Their names must end in one of {', '.join(_SUFFIXES)}"
            raise errors.NotFoundError(None, None, message)
        labels = np.repeat(np.arange(len(classes), dtype=np.int64), list(map(len, classes)))

        def load(path: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
            contents = read_file(path)
            return decode_image(contents, channels, expand_animations=False) if decode else contents, label

        images = Dataset.from_tensor_slices((np.array(self.file_paths, object), labels)).map(load, name=name)
        super().__init__(images._variant_tensor, images.element_spec)
