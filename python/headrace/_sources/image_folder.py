"""Images in one folder for each class."""

from __future__ import annotations

import collections
import hashlib
import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace._data.dataset import Dataset, VariantDataset
from headrace._framework import context, dtypes, errors
from headrace._framework.tensor import Tensor
from headrace._io import paths
from headrace._ops.image.codecs import decode_image
from headrace._ops.parsing.files import read_file

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
_NAMING = f"An image's name must end in one of {', '.join(_SUFFIXES)}"
# What macOS, Windows and Synology leave in folders, and hide there.
_LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_MAX_DEPTH = 16


class _Example(NamedTuple):
    path: str
    label: int
    name: str  # Its path within its class's folder.


class _Decoder(NamedTuple):
    """What becomes of a file's bytes. Unlike a closure, it can be pickled with its dataset."""

    decode: bool
    channels: int
    dtype: dtypes.DType
    upright: bool

    def image(self, contents: Tensor) -> Tensor:
        if not self.decode:
            return contents
        return decode_image(
            contents, self.channels, self.dtype, expand_animations=False, apply_exif_orientation=self.upright
        )


def _visible(folder: str) -> tuple[list[str], list[str]]:
    """The names of a folder's files, and those of its folders."""
    entries = [each for each in paths.entries(folder) if not each[0].startswith(".") and each[0] not in _LITTER]
    return [name for name, is_folder in entries if not is_folder], [name for name, is_folder in entries if is_folder]


def _files(folder: str, depth: int = 0) -> Iterator[str]:
    """The relative paths of a folder's own files, then of those below it."""
    if depth > _MAX_DEPTH:
        raise errors.InvalidArgumentError(None, None, f"{folder} is over {_MAX_DEPTH} folders deep. Is a link a loop?")
    files, folders = _visible(folder)
    yield from files
    for inner in folders:
        yield from (f"{inner}/{name}" for name in _files(paths.join(folder, inner), depth + 1))


def _is_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _kinds(files: Sequence[str]) -> str:
    """Like "2 .heic, 1 .txt, such as a/b.heic"."""
    counts = collections.Counter(posixpath.splitext(name)[1].lower() or "with no suffix" for name in files)
    return f"{_some([f'{count} {suffix}' for suffix, count in counts.most_common()])}, such as {files[0]}"


def _find(root: str, given: list[str] | None) -> tuple[list[str], list[_Example]]:
    """The classes and their images. One warning says what else there is."""
    loose, folders = _visible(root)
    class_names = folders if given is None else given
    present = set(folders)
    for name in loose:
        if "." not in name and (given is None or name in given) and not paths.exists(link := paths.join(root, name)):
            raise errors.NotFoundError(None, None, f"{link} is a link that leads nowhere, so a class may be missing")
    examples: list[_Example] = []
    others: list[str] = []
    empty: list[str] = []
    for label, class_name in enumerate(class_names):
        if class_name not in present:
            continue
        folder = paths.join(root, class_name)
        names = list(_files(folder))
        images = [_Example(paths.join(folder, name), label, name) for name in names if _is_image(name)]
        unread = [f"{class_name}/{name}" for name in names if not _is_image(name)]
        if unread and not images and given is None:
            message = f"{folder} has files ({_kinds(unread)}) but no images. {_NAMING}. "
            raise errors.InvalidArgumentError(None, None, message + "If it is no class, leave it out of class_names")
        if not images:
            empty.append(class_name)
        examples += images
        others += unread

    notes = []
    if given is None and len(splits := [name for name in folders if name.lower() in _SPLITS]) > 1:
        notes.append(f"Its classes {_some(splits)} look like splits. If they are, give the folder of one.")
    if others:
        notes.append(f"It leaves out files that are not named as images: {_kinds(others)}. {_NAMING}.")
    if unlabelled := list(filter(_is_image, loose)):
        notes.append(f"It leaves out images that are in no class's folder: {_some(unlabelled)}.")
    if unnamed := sorted(present.difference(class_names)):
        notes.append(f"It leaves out folders that are not in class_names: {_some(unnamed)}.")
    if not examples:
        message = " ".join([f"ImageFolderDataset finds no images in {root}/<class>/.", *notes])
        raise errors.NotFoundError(None, None, message)
    if empty:
        notes.append(f"These classes have a folder and a label, but no images: {_some(empty)}.")
    if notes:
        context.warn(" ".join([f"ImageFolderDataset reads {len(examples)} of the files in {root}.", *notes]))
    return class_names, examples


def _place(key: str, seed: int) -> float:
    """A number in [0, 1) that depends on nothing else. Splits rest on it, so no release may change it."""
    # macOS takes accented letters apart in the names of files.
    text = f"{seed}:{unicodedata.normalize('NFC', key)}"
    digest = hashlib.sha256(text.encode("utf-8", "surrogateescape")).digest()
    return int.from_bytes(digest[:6], "big") / 2**48


def _key(example: _Example, group: Callable[[str], str | int] | None) -> str:
    if group is None:
        return posixpath.splitext(example.name)[0]
    key = group(example.name)
    # The text of another object may hold its address, which differs between processes.
    if not isinstance(key, (str, int, np.integer)):
        raise TypeError(f"group must return a str or an int, but gave {key!r} for {example.name}")
    return str(key)


class LabelledImages(VariantDataset):
    """(image, label) for each of `file_paths`. A label is an index into `class_names`."""

    def __init__(
        self, class_names: Iterable[str], examples: list[_Example], decoder: _Decoder, name: str | None
    ) -> None:
        self.class_names = list(class_names)
        self.file_paths = [example.path for example in examples]
        files = np.array([paths.encoded(path) for path in self.file_paths], object)
        labels = np.array([example.label for example in examples], np.int64)

        def load(path: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
            return decoder.image(read_file(path)), label

        images = Dataset.from_tensor_slices((files, labels)).map(load, name=name)
        super().__init__(images._variant_tensor, images.element_spec)


class ImageFolderDataset(LabelledImages):
    """(image, label) for each BMP, GIF, JPEG, PNG, PNM, TIFF and WebP file under `directory`/<class>/, class by class.

    A label is an int64 index into `class_names`, which by default are all the folders' names, sorted. A class that is
    named need have no folder. An image is [height, width, `channels`] of `dtype`, turned upright unless
    `apply_exif_orientation` is False. With `decode=False` it is the bytes of its file. Hidden files are left out, and a
    warning names whatever else is.

    Example:
        photos = tf.data.ImageFolderDataset("photos")
        image, label = next(photos.as_numpy_iterator())
        assert photos.class_names[label] == "cat"
    """

    def __init__(
        self,
        directory: Any,
        class_names: Sequence[str] | None = None,
        channels: int = 3,
        decode: bool = True,
        name: str | None = None,
        *,
        dtype: Any = dtypes.uint8,
        apply_exif_orientation: bool | None = None,
    ) -> None:
        given = None if class_names is None else list(class_names)
        if given is not None and (
            isinstance(class_names, str)
            or not all(isinstance(each, str) for each in given)
            or len(set(given)) < len(given)
        ):
            raise ValueError(f"class_names must be a list of different names, not {class_names!r}")
        dtype = dtypes.as_dtype(dtype)
        if not decode and (channels != 3 or dtype != dtypes.uint8 or apply_exif_orientation):
            raise ValueError("With decode=False, give channels, dtype and apply_exif_orientation to your own decoder")
        upright = apply_exif_orientation is None or bool(apply_exif_orientation)
        self._decoder, self._stage_name = _Decoder(decode, channels, dtype, upright), name
        found, self._examples = _find(paths.decoded(directory), given)
        super().__init__(found, self._examples, self._decoder, name)

    def split(
        self, validation: float, *, seed: int = 0, group: Callable[[str], str | int] | None = None
    ) -> tuple[LabelledImages, LabelledImages]:
        """The training images and the validation images, which are about the fraction `validation` of all.

        An image's side depends only on `validation`, `seed` and its path within its class's folder, less the suffix. So
        it is the same in every process, and stays when other files come or go. `group` maps that path, with the suffix,
        to a key such as a patient's; images with equal keys are on one side.

        Example:
            training, validation = tf.data.ImageFolderDataset("photos").split(validation=0.5)
        """
        if not 0 < validation < 1:
            raise ValueError(f"validation must be a fraction between 0 and 1, not {validation!r}")
        if not isinstance(seed, (int, np.integer)):
            raise TypeError(f"seed must be an integer, the same in every run, not {seed!r}")
        sides: dict[str, list[_Example]] = {"training": [], "validation": []}
        for example in self._examples:
            held_out = _place(_key(example, group), int(seed)) < validation
            sides["validation" if held_out else "training"].append(example)

        labels = {example.label for example in self._examples}
        notes = []
        for side, examples in sides.items():
            if not examples:
                raise ValueError(
                    f"With validation={validation}, none of the {len(self._examples)} images is for {side}. "
                    "There are too few of them, or too few names or groups"
                )
            if lacking := sorted(labels.difference(example.label for example in examples)):
                notes.append(f"The {side} set has no image of {_some([self.class_names[each] for each in lacking])}.")
        if notes:
            context.warn(" ".join(notes))
        training, held = (
            LabelledImages(self.class_names, examples, self._decoder, self._stage_name) for examples in sides.values()
        )
        return training, held
