"""TensorFlow Text's view of a SentencePiece model."""

from __future__ import annotations

import functools
from typing import Any

from headrace._framework import context, dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor, get_static_value
from headrace._io import wire
from headrace._ops.array.gathering import gather
from headrace._ops.lookup.initializers import KeyValueTensorInitializer
from headrace._ops.lookup.tables import StaticHashTable
from headrace._ops.strings.splitting import dense_or_ragged
from headrace._ops.text import interfaces, rows
from headrace._ops.text.tokenizer import Vocabulary


class SentencepieceTokenizer(interfaces.TokenizerWithOffsets, interfaces.Detokenizer):
    """Tokenizes with the `sentencepiece` library. `model` is the contents of a model's file.

    The tokens are int32 ids, or the pieces themselves if `out_type` is string. Sampling is refused, since no seed
    decides the library's draws; so `alpha`, which shapes them, has no meaning.
    """

    def __init__(
        self,
        model: Any = None,
        out_type: Any = dtypes.int32,
        nbest_size: Any = 0,
        alpha: Any = 1.0,
        reverse: Any = False,
        add_bos: Any = False,
        add_eos: Any = False,
        return_nbest: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        contents = get_static_value(model) if isinstance(model, Tensor) else model
        if not isinstance(contents, bytes):
            raise TypeError(f"model must be the bytes of a model's file, not a {type(model).__name__}")
        try:
            self._vocabulary = Vocabulary("sentencepiece", contents)
        except ValueError as error:
            raise ValueError(f"model cannot serve as a tokenizer: {error}") from None
        self.out_type, self.nbest_size, self.alpha, self.return_nbest = out_type, nbest_size, alpha, return_nbest
        self.reverse, self.add_bos, self.add_eos = reverse, add_bos, add_eos
        self._options()

    def _options(self) -> list[str]:
        """Programs set the attributes after construction too."""
        if self.return_nbest or get_static_value(self.nbest_size) not in (0, 1):
            raise ValueError(
                "headrace gives only the best segmentation, since no seed decides SentencePiece's samples: nbest_size "
                "must be 0 or 1, and return_nbest False. To sample, call sentencepiece in tf.numpy_function."
            )
        if dtypes.as_dtype(self.out_type) not in (dtypes.int32, dtypes.string):
            raise TypeError(f"out_type must be int32 or string, not {dtypes.as_dtype(self.out_type).name}")
        options = [name for name in ("reverse", "add_bos", "add_eos") if getattr(self, name)]
        return options + ["pieces"] * (dtypes.as_dtype(self.out_type) is dtypes.string)

    def tokenize(self, input: Any, name: str | None = None) -> Any:
        """The tokens of each string, in a new last dimension."""
        return rows.cut("_Tokenize", input, self._vocabulary.handle, Tout=[self.out_type], options=self._options())[0]

    def tokenize_with_offsets(self, input: Any, name: str | None = None) -> tuple[Any, ...]:
        """The tokens, and the bytes of their string at which they start and end."""
        types, options = [self.out_type, dtypes.int64, dtypes.int64], [*self._options(), "offsets"]
        return tuple(rows.cut("_Tokenize", input, self._vocabulary.handle, Tout=types, options=options))

    def detokenize(self, input: Any, name: str | None = None) -> Any:
        """A string in place of the last dimension of the ids or pieces."""
        return rows.join_tokens(input, self._vocabulary.handle, ["reverse"] if self.reverse else [])

    def vocab_size(self, name: str | None = None) -> Tensor:
        """The number of pieces, as an int32."""
        return convert_to_tensor(len(self._vocabulary.loaded.ids), dtypes.int32)

    @functools.cached_property
    def _tables(self) -> tuple[Tensor, StaticHashTable]:
        model: Any = self._vocabulary.loaded
        with context.recording(None):
            pieces = convert_to_tensor(list(model.ids))
            initializer = KeyValueTensorInitializer(pieces, list(model.ids.values()))
            return pieces, StaticHashTable(initializer, model.unknown_id)

    def id_to_string(self, input: Any, name: str | None = None) -> Any:
        """The piece of each id."""
        return gather(self._tables[0], dense_or_ragged(input, dtypes.int32))

    def string_to_id(self, input: Any, name: str | None = None) -> Any:
        """The id of each piece, or that of the unknown piece."""
        return self._tables[1].lookup(dense_or_ragged(input))


def _is_plain_unigram(model: bytes) -> bool:
    """Reads model_type and byte_fallback from the model's TrainerSpec."""
    specs = (payload for number, _, payload, _ in wire.fields(memoryview(model)) if number == 2)
    settings = {number: bytes(payload) for spec in specs for number, _, payload, _ in wire.fields(spec)}
    return settings.get(3, b"\1") == b"\1" and settings.get(35, b"\0") == b"\0"


class FastSentencepieceTokenizer:
    """As `SentencepieceTokenizer`, with int32 row splits, for unigram models without byte fallback.

    For other models, TensorFlow Text's class of this name gives ids that are not SentencePiece's.
    """

    def __init__(self, model: bytes, reverse: bool = False, add_bos: bool = False, add_eos: bool = False) -> None:
        self._tokenizer = SentencepieceTokenizer(model, reverse=reverse, add_bos=add_bos, add_eos=add_eos)
        if not _is_plain_unigram(model):
            raise ValueError("The model is no unigram model without byte fallback, so use SentencepieceTokenizer")

    def tokenize(self, inputs: Any) -> Any:
        ids = self._tokenizer.tokenize(inputs)
        return ids if isinstance(ids, Tensor) else ids.with_row_splits_dtype(dtypes.int32)

    def detokenize(self, input: Any) -> Any:
        return self._tokenizer.detokenize(input)

    def vocab_size(self) -> int:
        return len(self._tokenizer._vocabulary.loaded.ids)
