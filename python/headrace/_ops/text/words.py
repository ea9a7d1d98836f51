"""Normalizing text, and cutting it into words and the pieces of words."""

from __future__ import annotations

import os
import re
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import range as range_
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import expand_dims, reshape, size
from headrace._ops.control.checks import assert_equal
from headrace._ops.lookup.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from headrace._ops.lookup.tables import StaticHashTable, StaticVocabularyTable
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import argsort
from headrace._ops.math.pointwise import minimum
from headrace._ops.strings.joining import reduce_join
from headrace._ops.strings.splitting import as_rows, dense_or_ragged, split, strings_of
from headrace._ops.strings.text import length, regex_replace
from headrace._ops.text import interfaces, rows


def case_fold_utf8(input: Any, name: str | None = None) -> Any:
    """Each string in Unicode's form NFKC_Casefold, which is meant for comparing without regard to case."""
    return apply("CaseFoldUTF8", dense_or_ragged(input))


def normalize_utf8(input: Any, normalization_form: str = "NFKC", name: str | None = None) -> Any:
    """Each string in the form "NFC", "NFD", "NFKC" or "NFKD"."""
    return apply("NormalizeUTF8", dense_or_ragged(input), normalization_form=normalization_form.upper())


def regex_split_with_offsets(
    input: Any, delim_regex_pattern: str, keep_delim_regex_pattern: str = "", name: str | None = None
) -> tuple[Any, ...]:
    """The pieces of `regex_split`, and the bytes of their string at which they start and end."""
    strings = dense_or_ragged(input)
    if strings.shape.rank == 0:
        strings = expand_dims(strings, 0)
    return tuple(rows.cut("_RegexSplit", strings, delimiter=delim_regex_pattern, kept=keep_delim_regex_pattern))


def regex_split(
    input: Any, delim_regex_pattern: str, keep_delim_regex_pattern: str = "", name: str | None = None
) -> Any:
    """Splits at the matches of a pattern, and keeps the delimiters that match the second pattern.

    No piece is empty. The result is ragged, and a scalar counts as a batch of one.
    """
    return regex_split_with_offsets(input, delim_regex_pattern, keep_delim_regex_pattern)[0]


class RegexSplitter(interfaces.SplitterWithOffsets):
    """Splits at the matches of a pattern, by default into lines."""

    def __init__(self, split_regex: str | None = None) -> None:
        super().__init__()
        self._pattern = split_regex or r"\r?\n"

    def split(self, input: Any) -> Any:
        return regex_split(input, self._pattern)

    def split_with_offsets(self, input: Any) -> tuple[Any, ...]:
        return regex_split_with_offsets(input, self._pattern)


class WhitespaceTokenizer(interfaces.TokenizerWithOffsets):
    """Splits at what Unicode calls white space. Unlike the other tokenizers', its offsets are int32."""

    def tokenize(self, input: Any) -> Any:
        return rows.cut("_WhitespaceTokenize", input)[0]

    def tokenize_with_offsets(self, input: Any) -> tuple[Any, ...]:
        tokens, starts, ends = rows.cut("_WhitespaceTokenize", input)
        return tokens, cast(starts, dtypes.int32), cast(ends, dtypes.int32)


def _table_of(vocabulary: Any) -> Any:
    if isinstance(vocabulary, (str, os.PathLike, Tensor)):
        path = vocabulary if isinstance(vocabulary, Tensor) else os.fspath(vocabulary)
        lines = TextFileInitializer(
            path, dtypes.string, TextFileIndex.WHOLE_LINE, dtypes.int64, TextFileIndex.LINE_NUMBER
        )
        return StaticVocabularyTable(lines, 1)
    if not isinstance(vocabulary, (StaticHashTable, StaticVocabularyTable)) or vocabulary.resource_handle is None:
        raise TypeError(f"The vocabulary must be a lookup table of tokens or a file's name, not {vocabulary!r}")
    return vocabulary


class WordpieceTokenizer(interfaces.TokenizerWithOffsets, interfaces.Detokenizer):
    """Cuts each word into the longest pieces that a vocabulary has, from left to right.

    Args:
        vocab_lookup_table: A table from tokens to ids, or a file with a token on each line.
        suffix_indicator: What the vocabulary puts before a piece that does not start a word.
        max_bytes_per_word: A longer word is unknown.
        max_chars_per_token: No longer piece is looked for.
        token_out_type: int32 or int64 for ids, and string for the pieces.
        unknown_token: Stands for a word that cannot be cut. With None, the word stays as it is.
        split_unknown_characters: Whether an unknown character costs only itself, and not its word.
    """

    def __init__(
        self,
        vocab_lookup_table: Any,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        max_chars_per_token: int | None = None,
        token_out_type: Any = dtypes.int64,
        unknown_token: str | None = "[UNK]",
        split_unknown_characters: bool = False,
    ) -> None:
        super().__init__()
        # seqio reads it by this name, through BertTokenizer._wordpiece_tokenizer.
        self._vocab_lookup_table = _table_of(vocab_lookup_table)
        self._out_type = dtypes.as_dtype(token_out_type)
        if self._out_type not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError(f"token_out_type must be int32, int64 or string, not {self._out_type.name}")
        self._attrs: dict[str, Any] = {
            "suffix_indicator": suffix_indicator,
            "unknown_token": unknown_token or "",
            "max_bytes_per_word": max_bytes_per_word,
            "max_chars_per_token": max_chars_per_token,
            "split_unknown_characters": split_unknown_characters,
        }

    def vocab_size(self, name: str | None = None) -> Tensor:
        """The size of the table, with its buckets for unknown tokens. A file gets one such bucket."""
        return self._vocab_lookup_table.size()

    def tokenize(self, input: Any) -> Any:
        return self.tokenize_with_offsets(input)[0]

    def tokenize_with_offsets(self, input: Any) -> tuple[Any, ...]:
        table = self._vocab_lookup_table.resource_handle
        tokens, starts, ends = rows.cut("_WordpieceTokenize", input, table, **self._attrs)
        if self._out_type is not dtypes.string:
            tokens = cast(self._vocab_lookup_table.lookup(tokens), self._out_type)
        return tokens, starts, ends

    def detokenize(self, token_ids: Any) -> Any:
        """The words that the last dimension of ids spells. An id beyond the vocabulary is the unknown token."""
        types = {"Tkeys": dtypes.string, "Tvalues": self._vocab_lookup_table.value_dtype}
        tokens, ids = apply("LookupTableExportV2", self._vocab_lookup_table.resource_handle, **types)
        order = argsort(ids)
        count = size(ids, ids.dtype)
        assert_equal(gather(ids, order), range_(count), message="detokenize needs ids that count up from 0")
        by_id = concat([gather(tokens, order), [self._attrs["unknown_token"] or "[UNK]"]], 0)
        given = dense_or_ragged(token_ids, dtypes.int64)
        text = reduce_join(gather(by_id, minimum(given, cast(count, given.dtype))), -1, separator=" ")
        text = regex_replace(text, " " + re.escape(self._attrs["suffix_indicator"]), "")
        return split(regex_replace(text, "^ +| +$", ""), " ")


# BERT takes all of ASCII's symbols for punctuation, and each Chinese character for a word.
_OWN_WORDS = (
    r"[[:punct:]\p{P}\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2CEAF}"
    r"\x{2F800}-\x{2FA1F}]"
)


class BasicTokenizer(interfaces.TokenizerWithOffsets):
    """BERT's words, before they are cut into pieces. The offsets are within the normalized text."""

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: str | None = None,
        preserve_unused_token: bool = False,
    ) -> None:
        super().__init__()
        if lower_case and normalization_form not in (None, "NFD"):
            raise ValueError(f"lower_case strips accents through the form NFD, so it excludes {normalization_form}")
        self._lowers = lower_case
        self._form = normalization_form
        words = r"\[unused\d+\]|" * preserve_unused_token + _OWN_WORDS
        self._delimiter = words + r"|\s+"
        self._kept = self._delimiter if keep_whitespace else words

    def lower_case(self, text_input: Any) -> Any:
        """Without case and accents."""
        return regex_replace(normalize_utf8(case_fold_utf8(text_input), "NFD"), r"\p{Mn}", "")

    def tokenize(self, text_input: Any) -> Any:
        return self.tokenize_with_offsets(text_input)[0]

    def tokenize_with_offsets(self, text_input: Any) -> tuple[Any, ...]:
        text = dense_or_ragged(text_input)
        if self._lowers:
            text = self.lower_case(text)
        elif self._form is not None:
            text = normalize_utf8(text, self._form)
        return regex_split_with_offsets(regex_replace(text, r"[\p{Cc}\p{Cf}]", " "), self._delimiter, self._kept)


class BertTokenizer(interfaces.TokenizerWithOffsets, interfaces.Detokenizer):
    """Cuts text into words as BERT does, and those into pieces. The result has a dimension for each of the two.

    A scalar counts as a batch of one. The first seven arguments are those of `WordpieceTokenizer`.

    Args:
        lower_case: Whether to remove case and accents.
        keep_whitespace: Whether white space makes words too.
        normalization_form: One for `normalize_utf8`, or None.
        preserve_unused_token: Whether the likes of "[unused1]" stay whole.
        basic_tokenizer_class: Takes those four, and finds the words.
    """

    def __init__(
        self,
        vocab_lookup_table: Any,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        max_chars_per_token: int | None = None,
        token_out_type: Any = dtypes.int64,
        unknown_token: str | None = "[UNK]",
        split_unknown_characters: bool = False,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: str | None = None,
        preserve_unused_token: bool = False,
        basic_tokenizer_class: Any = BasicTokenizer,
    ) -> None:
        super().__init__()
        self._basic_tokenizer = basic_tokenizer_class(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )
        self._wordpiece_tokenizer = WordpieceTokenizer(
            vocab_lookup_table,
            suffix_indicator,
            max_bytes_per_word,
            max_chars_per_token,
            token_out_type,
            unknown_token,
            split_unknown_characters,
        )

    def tokenize(self, text_input: Any) -> Any:
        return self._wordpiece_tokenizer.tokenize(self._basic_tokenizer.tokenize(text_input))

    def tokenize_with_offsets(self, text_input: Any) -> tuple[Any, ...]:
        words, word_starts, _ = self._basic_tokenizer.tokenize_with_offsets(text_input)
        tokens, starts, ends = self._wordpiece_tokenizer.tokenize_with_offsets(words)
        shift = gather(word_starts.flat_values, tokens.nested_value_rowids()[-1])
        return tokens, *(each.with_flat_values(each.flat_values + shift) for each in (starts, ends))

    def detokenize(self, token_ids: Any) -> Any:
        """See `WordpieceTokenizer.detokenize`."""
        return self._wordpiece_tokenizer.detokenize(token_ids)


class FastWordpieceTokenizer(interfaces.TokenizerWithOffsets, interfaces.Detokenizer):
    """Splits text at white space, punctuation and Chinese characters, and cuts the words as `WordpieceTokenizer` does.

    The pieces of a string make one dimension. `vocab` lists the tokens in the order of their ids. With
    `no_pretokenization`, each string is one word. `detokenize` needs `support_detokenization`.
    """

    def __init__(
        self,
        vocab: Any = None,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        token_out_type: Any = dtypes.int64,
        unknown_token: str = "[UNK]",
        no_pretokenization: bool = False,
        support_detokenization: bool = False,
        model_buffer: Any = None,
    ) -> None:
        super().__init__()
        if model_buffer is not None or vocab is None:
            raise ValueError("headrace reads no model_buffer, so give vocab, the list of tokens")
        self._tokens = convert_to_tensor(list(vocab), dtypes.string)
        if unknown_token not in vocab and unknown_token.encode() not in vocab:
            raise ValueError(f"vocab lacks the unknown_token {unknown_token!r}")
        table = StaticHashTable(KeyValueTensorInitializer(self._tokens, range_(len(vocab), dtype=dtypes.int64)), -1)
        self._pieces = WordpieceTokenizer(
            table, suffix_indicator, max_bytes_per_word, None, token_out_type, unknown_token
        )
        self._suffix_indicator, self._max_bytes = suffix_indicator, max_bytes_per_word
        self._splits_words, self._detokenizes = not no_pretokenization, support_detokenization

    def _cut(self, words: Any) -> tuple[Any, ...]:
        """The unknown token of a word that is too long ends with that word here."""
        tokens, starts, ends = self._pieces.tokenize_with_offsets(words)
        lengths = gather(cast(length(words), dtypes.int64), tokens.value_rowids())
        return tokens, starts, ends.with_values(where(lengths > self._max_bytes, lengths, ends.values))

    def tokenize(self, input: Any) -> Any:
        return self.tokenize_with_offsets(input)[0]

    def tokenize_with_offsets(self, input: Any) -> tuple[Any, ...]:
        strings = dense_or_ragged(input)
        flat = reshape(strings_of(strings), [-1])
        if self._splits_words:
            words, shifts, _ = regex_split_with_offsets(flat, _OWN_WORDS + r"|[\t-\r\x{85}\p{Z}]+", _OWN_WORDS)
            tokens, *offsets = self._cut(words.values)
            shift = rows.spread(shifts.values, tokens)
            columns = [tokens.values, *(each.values + shift for each in offsets)]
            splits = gather(tokens.row_splits, words.row_splits)
        else:
            tokens, *offsets = self._cut(flat)
            columns, splits = [each.values for each in (tokens, *offsets)], tokens.row_splits
        return tuple(as_rows(strings, column, lambda: splits) for column in columns)

    def detokenize(self, input: Any) -> Any:
        """A string of words and spaces in place of the last dimension of ids."""
        if not self._detokenizes:
            raise ValueError("detokenize needs support_detokenization=True")
        text = reduce_join(gather(self._tokens, dense_or_ragged(input, dtypes.int64)), -1, separator=" ")
        return regex_replace(text, " " + re.escape(self._suffix_indicator), "")
