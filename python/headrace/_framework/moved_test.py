import io

import pytest

import headrace as tf
from headrace._framework import moved
from headrace._ops.control.identity import format_1


@pytest.mark.parametrize(
    ("former", "present"),
    [
        ("headrace._ops.control.autograph.runtime", "headrace._autograph.runtime"),
        ("headrace._ops.control.directives", "headrace._autograph.directives"),
        ("headrace._processes.pool", "headrace._integrations.processes.pool"),
        ("headrace._tfds", "headrace._integrations.tfds"),
        ("headrace._tfds_of_another_name", "headrace._tfds_of_another_name"),
        ("numpy", "numpy"),
    ],
)
def test_names_translate_both_ways(former, present):
    assert (moved.present_name(former), moved.former_name(present)) == (present, former)


def test_a_pickle_finds_a_class_by_its_former_name():
    assert moved.Unpickler(io.BytesIO(b"cheadrace._tfds.features\nClassLabel\n.")).load() is tf.tfds.features.ClassLabel


def test_a_pickled_function_finds_a_module_by_its_former_name():
    code = b"ccloudpickle.cloudpickle\nsubimport\n(Vheadrace._ops.control.autograph.runtime\ntR."
    assert moved.Unpickler(io.BytesIO(code)).load().__name__ == "headrace._autograph.runtime"


def test_format_1_digests_the_former_name():
    assert (
        format_1.identity_of(tf.tfds.features.ClassLabel).hex()
        == "d61e7c51bc0476e0babcf960a806a84dfcc0e2fa584e856bbf3011f3685cbdd6"
    )
