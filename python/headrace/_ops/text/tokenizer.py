"""The tokenizer of a language model."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from headrace._framework import context, dtypes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.strings.splitting import dense_or_ragged
from headrace._ops.text import chat, libraries, rows, vocabulary_files

# A SentencePiece model starts with a line feed, a length and another line feed, so no brace and quote follow.
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"\w')


class Vocabulary:
    """A file's contents, as an input of ops and as an object of its library."""

    def __init__(self, library: str, contents: bytes) -> None:
        self.library = library
        self._contents = contents
        self.loaded = libraries.load(library, contents)
        with context.recording(None):
            self.handle: Tensor = apply("_Tokenizer", library, contents)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.library, self._contents)


class Tokenizer:
    """Turns text into the ids of a `tokenizer.json` or a SentencePiece model, and back.

    The ids are those of the `tokenizers` or `sentencepiece` library, which must be installed. A `tokenizer.json`'s
    own padding and truncation are not applied.

    Args:
        source: A file, a model's folder, or a name on the Hugging Face Hub such as "openai-community/gpt2".
        revision: For a name on the Hub, a branch, tag or commit.

    Example:
        tokenizer = tf.text.Tokenizer("tokenizer.json")
        assert tokenizer.detokenize(tokenizer.tokenize("Hello")) == "Hello"
    """

    def __init__(self, source: Any, revision: str | None = None) -> None:
        path, contents = vocabulary_files.read(source, revision)
        try:
            self._vocabulary = Vocabulary("tokenizers" if _JSON_START.match(contents) else "sentencepiece", contents)
        except ValueError as error:
            raise ValueError(f"{path} cannot serve as a tokenizer: {error}") from None

    @property
    def vocab_size(self) -> int:
        """One more than the highest id, with the added tokens."""
        return max(self._vocabulary.loaded.ids.values(), default=-1) + 1

    def token_to_id(self, token: str) -> int:
        """The id of one token, such as "<|endoftext|>". Raises KeyError if the vocabulary lacks it."""
        ids = self._vocabulary.loaded.ids
        if token not in ids:
            raise KeyError(f"The vocabulary has no token {token!r}")
        return ids[token]

    def tokenize(self, text: Any, add_special_tokens: bool = False) -> Any:
        """The int32 ids: a vector for one string, and for more a ragged tensor with one more dimension.

        `add_special_tokens` adds those that a `tokenizer.json` puts around each text, such as "[CLS]".
        """
        if add_special_tokens and self._vocabulary.library == "sentencepiece":
            raise ValueError(
                "A SentencePiece model does not say which special tokens to add. Use token_to_id and tf.concat."
            )
        options = ["add_special_tokens"] if add_special_tokens else []
        return rows.cut("_Tokenize", text, self._vocabulary.handle, Tout=[dtypes.int32], options=options)[0]

    def detokenize(self, ids: Any, skip_special_tokens: bool = True) -> Any:
        """A string in place of the last dimension of `ids`. An id that the vocabulary lacks is an error."""
        if not skip_special_tokens and self._vocabulary.library == "sentencepiece":
            raise ValueError("SentencePiece's control tokens have no text, so skip_special_tokens must be True")
        ids = dense_or_ragged(ids, dtypes.int32)
        if not ids.dtype.is_integer:
            raise TypeError(f"Token ids are integers, not {ids.dtype.name}")
        return rows.join_tokens(ids, self._vocabulary.handle, ["skip_special_tokens"] if skip_special_tokens else [])

    def tokenize_chat(
        self,
        messages: Any,
        template: str | Mapping[str, str],
        train_on: Collection[str] = ("assistant",),
        start_ids: Sequence[int] = (),
        end_ids: Sequence[int] = (),
    ) -> dict[str, Any]:
        """The int32 `tokens` of a conversation, and a bool `loss_mask` that is true for those to be learned.

        Each message is put into its template and tokenized by itself, so no token spans two messages.

        Args:
            messages: `{"role": strings, "content": strings}` with an entry for each message, as JSON Lines and
                Parquet give a list of objects; or a list of such dicts. With a further dimension it is a batch.
            template: Text with one "{content}" and any "{role}", or a dict with such a text for each role.
            train_on: The roles to learn. The mask covers their content and what follows it in the template.
            start_ids: Ids to put before the conversation.
            end_ids: Ids to put after each message of a role in `train_on`, and to learn.

        Example:
            messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
            chat = tf.text.Tokenizer("tokenizer.json").tokenize_chat(messages, "{role}: {content}")
        """
        return chat.tokenize(self.tokenize, messages, template, train_on, start_ids, end_ids)
