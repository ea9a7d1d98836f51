"""Files of token ids."""

from __future__ import annotations

from typing import Any

from headrace._data.base import make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.readers import read_files, written_names
from headrace._framework import dtypes
from headrace._framework.specs import TensorSpec
from headrace._io import paths
from headrace._sources import patterns


def _without_indexes(names: list[str]) -> list[str]:
    """Megatron's index stands for its .bin file, unless a folder or a pattern has given that too."""
    given = set(names)
    pairs = ((name, name.removesuffix(".idx") + ".bin" if name.endswith(".idx") else name) for name in names)
    return [ids for name, ids in pairs if ids == name or ids not in given]


class TokenDataset(VariantDataset):
    """Rows of `length` token ids, as int32, from .npy files and from .bin files, such as Megatron's.

    Each row shares `overlap` ids with the one before. No row spans two files, and the ids at the end of a file that do
    not fill one are left out. `dtype` is the type of the ids in a file that has neither a header nor an index.

    Example:
        rows = tf.data.TokenDataset("tokens/*.npy", length=129, overlap=1)
    """

    def __init__(
        self, filenames: Any, length: int, overlap: int = 0, dtype: Any = None, name: str | None = None
    ) -> None:
        filenames = patterns.expand(filenames, (".npy", ".bin", ".idx"))
        if (names := written_names(filenames)) is not None:
            filenames = _without_indexes(list(map(paths.decoded, names)))

        def read(names: Any) -> Dataset:
            row = TensorSpec([None], dtypes.int32)
            return make("_TokenDataset", row, names, length=length, overlap=overlap, dtype=dtype, name=name)

        rows = read_files(read, filenames, None)
        super().__init__(rows._variant_tensor, rows.element_spec)
