"""The abstract classes of TensorFlow Text, which programs subclass and name in annotations. As there, a subclass
need define only the methods that it uses.
"""

from __future__ import annotations

from typing import Any


class Splitter:
    """Cuts strings into pieces, which make a new last dimension."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name

    def split(self, input: Any) -> Any:
        raise NotImplementedError


class SplitterWithOffsets(Splitter):
    """A splitter that also tells at which byte each piece starts and ends."""

    def split_with_offsets(self, input: Any) -> Any:
        raise NotImplementedError


class Tokenizer(Splitter):
    """A splitter whose pieces are tokens, or their ids."""

    def tokenize(self, input: Any) -> Any:
        raise NotImplementedError

    def split(self, input: Any) -> Any:
        return self.tokenize(input)


class TokenizerWithOffsets(Tokenizer, SplitterWithOffsets):
    """A tokenizer that also tells at which byte each token starts and ends."""

    def tokenize_with_offsets(self, input: Any) -> Any:
        raise NotImplementedError

    def split_with_offsets(self, input: Any) -> Any:
        return self.tokenize_with_offsets(input)


class Detokenizer:
    """Puts tokens together again."""

    def detokenize(self, input: Any) -> Any:
        raise NotImplementedError
