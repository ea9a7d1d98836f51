"""`image` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.spelling import respelled as _respelled
from headrace._compat.v1_image import (
    ResizeMethod as ResizeMethod,
    draw_bounding_boxes as draw_bounding_boxes,
    resize as resize,
    resize_area as resize_area,
    resize_bicubic as resize_bicubic,
    resize_bilinear as resize_bilinear,
    resize_image_with_pad as resize_image_with_pad,
    resize_nearest_neighbor as resize_nearest_neighbor,
    sample_distorted_bounding_box as sample_distorted_bounding_box,
)
from headrace._framework import unsupported as _unsupported

resize_images = resize
resize_image_with_crop_or_pad = _tf.image.resize_with_crop_or_pad
transpose_image = _tf.image.transpose
crop_and_resize = _respelled(
    _tf.image.crop_and_resize,
    "image boxes box_ind crop_size method extrapolation_value name box_indices",
    box_ind="box_indices",
)
extract_image_patches = _respelled(
    _tf.image.extract_patches, "images ksizes strides rates padding name sizes", ksizes="sizes"
)

# TensorFlow 1 had no function of the first name, and read the offsets of the second differently.
_spelling.inherit(__name__, _tf.image, without=("resize_with_pad", "extract_glimpse"))
__getattr__ = _unsupported.module_getattr(__name__)
