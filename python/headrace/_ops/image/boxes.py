"""Choosing among bounding boxes, and drawing them. A box is [y1, x1, y2, x2]."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors, shapes
from headrace._ops.array.gathering import gather, gather_nd, where
from headrace._ops.array.joining import concat, unstack
from headrace._ops.array.layout import broadcast_to, pad, tile, transpose
from headrace._ops.control.row_loops import map_fn
from headrace._ops.image import checks
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import argsort
from headrace._ops.math.pointwise import clip_by_value, equal, minimum
from headrace._ops.math.reductions import reduce_any, reduce_max


class Detections(NamedTuple):
    """For each image, the chosen boxes padded with zeros, and their number."""

    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of boxes by falling score, without those that overlap an earlier one by more than the threshold."""
    return apply("NonMaxSuppressionV3", boxes, scores, max_output_size, iou_threshold, score_threshold)


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices and their scores. With a positive sigma, an overlap lowers a score and rules nothing out."""
    thresholds = iou_threshold, score_threshold, soft_nms_sigma
    indices, chosen_scores, _ = apply("NonMaxSuppressionV5", boxes, scores, max_output_size, *thresholds)
    return indices, chosen_scores


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression` for a square matrix of overlaps."""
    return apply("NonMaxSuppressionWithOverlaps", overlaps, scores, max_output_size, overlap_threshold, score_threshold)


def _padded_choice(boxes: Tensor, scores: Tensor, *limits: Any) -> tuple[Tensor, Tensor]:
    return apply("NonMaxSuppressionV4", boxes, scores, *limits, pad_to_max_output_size=True)


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """The indices and their number. With padding, the boxes may have batch axes.

    A box with no positive coordinate is taken for padding. The last three arguments are hints for
    speed, and have no meaning here.
    """
    boxes, scores = cast(boxes, dtypes.float32), cast(scores, dtypes.float32)
    scores = where(reduce_any(boxes > 0, -1), scores, -math.inf)
    if not pad_to_max_output_size and boxes.shape.rank not in (None, 2):
        raise ValueError(f"Boxes of shape {boxes.shape} have batch axes, which need pad_to_max_output_size=True")

    def choose(pair: tuple[Tensor, Tensor]) -> Any:
        if pair[0].shape.rank in (None, 2):
            return _padded_choice(*pair, max_output_size, iou_threshold, score_threshold)
        return map_fn(choose, pair, fn_output_signature=(dtypes.int32, dtypes.int32))

    indices, count = choose((boxes, scores))
    return indices if pad_to_max_output_size else indices[:count], count


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    """Suppresses within each class, and keeps each image's best boxes of all classes.

    `boxes` has shape [batch, boxes, classes or 1, 4], and `scores` [batch, boxes, classes].
    """
    boxes, scores = convert_to_tensor(boxes, dtypes.float32), convert_to_tensor(scores, dtypes.float32)
    per_class, total = checks.static(max_output_size_per_class), checks.static(max_total_size)
    checks.require((per_class > 0) & (total > 0), "The maximum sizes must be positive", per_class, total)
    if pad_per_class:
        total = minimum(total, per_class * checks.size_of(scores, 2))
    boxes = broadcast_to(boxes, concat([shapes.shape(scores), [4]], 0))

    def of_class(pair: tuple[Tensor, Tensor]) -> Any:
        indices, count = _padded_choice(*pair, per_class, iou_threshold, score_threshold)
        return gather(pair[0], indices), gather(pair[1], indices), constructors.range(per_class) < count

    def of_image(pair: tuple[Tensor, Tensor]) -> Any:
        by_class = transpose(pair[0], [1, 0, 2]), transpose(pair[1])
        signature = dtypes.float32, dtypes.float32, dtypes.bool
        found_boxes, found_scores, valid = map_fn(of_class, by_class, fn_output_signature=signature)
        places = where(valid)
        order = argsort(gather_nd(found_scores, places), direction="DESCENDING", stable=True)
        best = gather(places, order[:total])
        best_boxes, count = gather_nd(found_boxes, best), shapes.shape(best)[0]
        padding = [0, total - count]
        return (
            pad(clip_by_value(best_boxes, 0, 1) if clip_boxes else best_boxes, [padding, [0, 0]]),
            pad(gather_nd(found_scores, best), [padding]),
            pad(cast(best[:, 0], dtypes.float32), [padding]),
            count,
        )

    found = Detections(*map_fn(of_image, (boxes, scores), fn_output_signature=(*[dtypes.float32] * 3, dtypes.int32)))
    for tensor in found[:3]:
        tensor.set_shape([None, checks.known(checks.static(total)), 4][: len(tensor.shape)])
    return found


# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
_PALETTE = [
    [*colour, 1.0]
    for colour in (
        *([1, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [0.5, 0, 0.5]),
        *([0.5, 0.5, 0], [0.5, 0, 0], [0, 0, 0.5], [0, 1, 1], [1, 0, 1]),
    )
]


def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Tensor:
    """Outlines `boxes[i]`, in fractions of the image, on `images[i]`. The boxes take the colours in turn."""
    images, boxes = convert_to_tensor(images), convert_to_tensor(boxes, dtypes.float32)
    shape = shapes.shape(images)
    if colors is None:
        # On a gray image every outline is white.
        colors = where(equal(shape[3], 1), 1.0, _PALETTE)
    colors = convert_to_tensor(colors, dtypes.float32)
    corners = cast(boxes * cast(tile(shape[1:3] - 1, [2]), dtypes.float32), dtypes.int32)
    top, left, bottom, right = (side[..., None, None] for side in unstack(corners, 4, axis=2))
    y, x = constructors.range(shape[1])[:, None], constructors.range(shape[2])
    within = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)
    outlines = within & (equal(y, top) | equal(y, bottom) | equal(x, left) | equal(x, right))
    # Where outlines cross, the last box shows.
    last = reduce_max(where(outlines, constructors.range(shapes.shape(boxes)[1])[:, None, None], -1), 1)
    paint = gather(cast(colors[:, : shape[3]], images.dtype), last % shapes.shape(colors)[0])
    drawn: Tensor = where(last[..., None] >= 0, paint, images)
    drawn.set_shape(images.shape)
    return drawn
