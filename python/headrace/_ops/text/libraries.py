"""The tokenizer libraries, as the ops of python/bindings/text call them: on many texts, from any thread.

A call computes on one thread at a time, since the pipeline has counted one CPU for it. It gives the GIL up as few
times as its library allows, since getting that back from a busy trainer takes milliseconds.
"""

from __future__ import annotations

import abc
import functools
import os
import threading
from collections.abc import Iterable
from typing import Any

from headrace._framework import extras
from headrace._io import wire


class Library(abc.ABC):
    """One vocabulary in its library. `options` are the names of the flags that are set."""

    @abc.abstractmethod
    def tokenize(self, texts: list[bytes], options: list[str]) -> list[list[Any]]:
        """The columns, of which the first has the tokens. Each has a list or an array for every text."""

    @abc.abstractmethod
    def detokenize(self, rows: list[list[Any]], options: list[str]) -> list[bytes]:
        """The text of each row of ids, or for SentencePiece also of pieces."""

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        """The id of each token."""
        return self._read_ids()

    @abc.abstractmethod
    def _read_ids(self) -> dict[str, int]: ...

    @functools.cached_property
    def _known_ids(self) -> frozenset[int]:
        return frozenset(self.ids.values())

    def _check_ids(self, rows: Iterable[list[int]]) -> None:
        """`tokenizers` would leave an unknown id out in silence."""
        for row in rows:
            if not self._known_ids.issuperset(row):
                unknown = next(each for each in row if each not in self._known_ids)
                raise ValueError(f"The id {unknown} is not among the {len(self._known_ids)} of the vocabulary")


def _decoded(texts: list[bytes]) -> list[str]:
    try:
        return list(map(bytes.decode, texts))
    except UnicodeDecodeError as error:
        around = error.object[max(0, error.start - 20) : error.end + 20]
        raise ValueError(
            f"A text is not UTF-8 at byte {error.start}, in {around!r}. To mend such texts, use "
            'tf.strings.unicode_transcode(text, "UTF-8", "UTF-8").'
        ) from None


class _OneThread:
    """Limits `tokenizers` 1 to the calling thread while any call of ours runs. The limit is the whole process's."""

    def __init__(self) -> None:
        self._module: Any = None
        self._calls = 0
        self._before = 0
        self._lock = threading.Lock()
        os.register_at_fork(after_in_child=self._forget_calls)

    def _forget_calls(self) -> None:
        if self._calls:
            self._module.set_max_threads(self._before)
        self._calls, self._lock = 0, threading.Lock()

    def run(self, module: Any, function: Any) -> Any:
        with self._lock:
            if not self._calls:
                self._module, self._before = module, module.get_max_threads()
                module.set_max_threads(1)
            self._calls += 1
        try:
            return function()
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    module.set_max_threads(self._before)


_ONE_THREAD = _OneThread()
# From this many ids on, an array is handed over faster than a list.
_MIN_ARRAY_IDS = 64


class _Tokenizers(Library):
    """A tokenizer.json. Its padding, which would depend on the run, and its truncation are off."""

    def __init__(self, contents: bytes) -> None:
        self._module = extras.require("tokenizers", "tokenizers", "A tokenizer.json")
        self._is_compiled = hasattr(self._module.Tokenizer, "compile")
        try:
            tokenizer = self._module.Tokenizer.from_str(contents.decode("utf-8-sig"))
            if self._is_compiled:
                tokenizer.padding = tokenizer.truncation = None
            else:
                tokenizer.no_padding()
                tokenizer.no_truncation()
            self._tokenizer = tokenizer.compile() if self._is_compiled else tokenizer
        except Exception as error:  # Before version 1, it raises no narrower class.
            raise ValueError(f"tokenizers {self._module.__version__} cannot read it: {error}") from None
        if dropout := getattr(tokenizer.model, "dropout", None):
            raise ValueError(f"its model has a dropout of {dropout}, whose draws no seed decides. Set that to null.")

    def _read_ids(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    def tokenize(self, texts: list[bytes], options: list[str]) -> list[list[Any]]:
        encode = functools.partial(self._tokenizer.encode_batch, add_special_tokens="add_special_tokens" in options)
        if self._is_compiled:
            encodings = _ONE_THREAD.run(self._module, functools.partial(encode, _decoded(texts)))
            return [[each.ids if len(each) < _MIN_ARRAY_IDS else each.ids_dlpack for each in encodings]]
        # Only a batch lets go of the GIL, and only a batch of one is sure to stay on this thread.
        encode = functools.partial(self._tokenizer.encode_batch_fast, **encode.keywords)
        return [[encode([text])[0].ids for text in _decoded(texts)]]

    def detokenize(self, rows: list[list[int]], options: list[str]) -> list[bytes]:
        self._check_ids(rows)
        skips = "skip_special_tokens" in options
        return [self._tokenizer.decode(row, skip_special_tokens=skips).encode() for row in rows]


def _spans(message: bytes) -> list[tuple[int, bytes, int, int]]:
    """The id, piece, start and end of each token in a SentencePieceText."""
    spans = []
    for number, _, token, _ in wire.fields(memoryview(message)):
        if number == 2:
            found = {field: payload for field, _, payload, _ in wire.fields(token)}
            id_, start, end = (wire.unpack_varints(found[field])[0] if field in found else 0 for field in (2, 4, 5))
            spans.append((id_, bytes(found.get(1, b"")), start, end))
    return spans


class _SentencePiece(Library):
    def __init__(self, contents: bytes) -> None:
        module = extras.require("sentencepiece", "sentencepiece", "A SentencePiece model")
        self._processor = module.SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(contents)
        except (RuntimeError, OSError, ValueError) as error:
            raise ValueError(f"it is no SentencePiece model: {error}") from None
        self.unknown_id: int = self._processor.unk_id()
        self._id_type = "numpy" if hasattr(self._processor, "EncodeAsNumpy") else int

    def _read_ids(self) -> dict[str, int]:
        every_id = list(range(self._processor.GetPieceSize()))
        return dict(zip(self._processor.IdToPiece(every_id), every_id))

    def _encode(self, texts: list[bytes], out_type: Any) -> list[Any]:
        # A batch starts a thread, for which this one waits.
        if len(texts) > 1:
            return list(self._processor.Encode(texts, out_type=out_type, num_threads=1))
        return [self._processor.Encode(text, out_type=out_type) for text in texts]

    def _mark(self, name: str) -> tuple[int, bytes, int, int]:
        """The span of a token that is added. TensorFlow Text puts even the last at offset 0."""
        id_ = getattr(self._processor, f"{name}_id")()
        if id_ < 0:
            raise ValueError(f"add_{name} is set, but the model has no such token")
        return id_, self._processor.IdToPiece(id_).encode(), 0, 0

    def tokenize(self, texts: list[bytes], options: list[str]) -> list[list[Any]]:
        if not options:
            return [self._encode(texts, self._id_type)]
        column = int("pieces" in options)
        wanted = [column, 2, 3] if "offsets" in options else [column]
        rows: list[list[Any]]
        if wanted == [0]:
            rows = [list(zip(ids)) for ids in self._encode(texts, int)]
        else:
            rows = list(map(_spans, self._encode(texts, "serialized_proto")))
        for row in rows:
            if "add_bos" in options:
                row.insert(0, self._mark("bos"))
            if "add_eos" in options:
                row.append(self._mark("eos"))
            if "reverse" in options:
                row.reverse()
        return [[[token[index] for token in row] for row in rows] for index in wanted]

    def _decode(self, row: list[Any]) -> bytes:
        if row and isinstance(row[0], bytes):
            return str(self._processor.Decode(_decoded(row))).encode()
        self._check_ids([row])
        return bytes(self._processor.Decode(row, out_type=bytes)) if row else b""

    def detokenize(self, rows: list[list[Any]], options: list[str]) -> list[bytes]:
        return [self._decode(row[::-1] if "reverse" in options else row) for row in rows]


# seqio makes a new tokenizer of the same model for each call.
@functools.lru_cache(maxsize=4)
def load(library: str, contents: bytes) -> Library:
    """The extension calls this by name, also for a tokenizer that comes from a pickle or a stored graph."""
    if library not in ("tokenizers", "sentencepiece"):
        raise ValueError(f"There is no tokenizer library {library!r}")
    return _Tokenizers(contents) if library == "tokenizers" else _SentencePiece(contents)
