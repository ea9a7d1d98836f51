"""Conversations as token ids with a loss mask."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import ones_like, zeros_like
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import concat
from headrace._ops.array.layout import tile
from headrace._ops.array.shapes import shape
from headrace._ops.control.checks import Assert, assert_equal
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import argmax
from headrace._ops.math.pointwise import equal, logical_not
from headrace._ops.math.reductions import cumsum, reduce_all, reduce_any, reduce_sum
from headrace._ops.ragged.gathering import boolean_mask
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.strings.joining import join
from headrace._ops.strings.splitting import dense_or_ragged, strings_of
from headrace._ops.text import rows


def _columns(messages: Any) -> tuple[Any, Any]:
    if not isinstance(messages, Mapping):
        messages = {key: [message[key] for message in messages] for key in ("role", "content")}
    roles, contents = (rows.fully_ragged(dense_or_ragged(messages[key])) for key in ("role", "content"))
    if roles.shape.rank != contents.shape.rank or roles.shape.rank > 2:
        raise ValueError(
            f"The roles and contents must be those of a conversation or a batch, but have shapes {roles.shape} and "
            f"{contents.shape}"
        )
    counts = (shape(each) if isinstance(each, Tensor) else each.row_lengths() for each in (roles, contents))
    assert_equal(*counts, message="Each message needs a role and a content")
    return roles, contents


def _around_content(template: str, roles: Tensor) -> list[Tensor]:
    """What the template puts before and after each message's content."""
    parts = template.split("{content}")
    if len(parts) != 2:
        raise ValueError(f"A template needs one {{content}}, but {template!r} has {len(parts) - 1}")
    around = []
    for part in parts:
        first, *others = part.split("{role}")
        around.append(join([zeros_like(roles), first, *(each for other in others for each in (roles, other))]))
    return around


def _matches(roles: Tensor, names: Collection[str]) -> Tensor:
    return equal(roles[:, None], convert_to_tensor(list(names), dtypes.string))


def _by_role(templates: Mapping[str, str], roles: Tensor) -> list[Tensor]:
    matches = _matches(roles, templates)
    known = reduce_any(matches, 1)
    Assert(reduce_all(known), ["The template has no entry for the roles", boolean_mask(roles, logical_not(known))])
    chosen = argmax(cast(matches, dtypes.int32), 1)
    texts = zip(*(_around_content(template, convert_to_tensor([role])) for role, template in templates.items()))
    return [gather(concat(each, 0), chosen) for each in texts]


def _common_length(heads: RaggedTensor, tokens: RaggedTensor) -> Tensor:
    """For each row, how many ids both start with. A token that reaches into the content thus belongs to that."""
    expected = heads.to_tensor(-1)
    found = tokens.to_tensor(-2, shape=shape(expected, dtypes.int64))
    differences = cumsum(cast(logical_not(equal(expected, found)), dtypes.int64), 1)
    return reduce_sum(cast(equal(differences, 0), dtypes.int64), 1)


def _repeated(ids: Sequence[int], like: RaggedTensor) -> RaggedTensor:
    row = convert_to_tensor(list(ids), dtypes.int32)
    return RaggedTensor.from_tensor(tile(row[None], [like.nrows(dtypes.int32), 1]))


def tokenize(
    tokenize_texts: Callable[[Tensor], RaggedTensor],
    messages: Any,
    template: str | Mapping[str, str],
    train_on: Collection[str],
    start_ids: Sequence[int],
    end_ids: Sequence[int],
) -> dict[str, Any]:
    """See Tokenizer.tokenize_chat."""
    train_on = [train_on] if isinstance(train_on, str) else train_on
    if isinstance(template, Mapping) and (lacking := set(train_on) - set(template)):
        raise ValueError(f"train_on has the roles {sorted(lacking)}, for which the template has no entry")
    conversations, contents = _columns(messages)
    roles = strings_of(conversations)
    head, tail = _by_role(template, roles) if isinstance(template, Mapping) else _around_content(template, roles)
    tokens: Any = tokenize_texts(join([head, strings_of(contents), tail]))
    learned = reduce_any(_matches(roles, train_on), 1)
    first_learned = where(learned, _common_length(tokenize_texts(head), tokens), dtypes.int64.max)
    if len(end_ids):
        ends = _repeated(end_ids, tokens)
        tokens = concat([tokens, boolean_mask(ends, ends.with_values(rows.spread(learned, ends)))], 1)
    mask = tokens.with_values(rows.places(tokens) >= rows.spread(first_learned, tokens))

    is_batch = isinstance(conversations, RaggedTensor)
    if is_batch:
        nested = conversations.with_row_splits_dtype(dtypes.int64)
        tokens, mask = (nested.with_values(each).merge_dims(1, 2) for each in (tokens, mask))
    else:
        tokens, mask = tokens.values, mask.values
    if len(start_ids):
        start = _repeated(start_ids, tokens) if is_batch else convert_to_tensor(list(start_ids), dtypes.int32)
        unlearned = logical_not(ones_like(start, dtypes.bool))
        tokens, mask = concat([start, tokens], int(is_batch)), concat([unlearned, mask], int(is_batch))
    return {"tokens": tokens, "loss_mask": mask}
