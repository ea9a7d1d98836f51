import importlib
import logging

import numpy as np
import pytest

import headrace as tf
import headrace.compat.v1 as v1


@pytest.mark.parametrize("name", ["io.gfile", "data.experimental", "errors", "lookup"])
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_submodules_are_importable(version, name):
    assert importlib.import_module(f"headrace.compat.{version}.{name}").__name__ == f"headrace.{name}"


def test_versions_share_what_did_not_change():
    assert tf.compat.v2.image is tf.image and tf.compat.v2.compat.v1 is v1
    assert v1.data.Dataset is tf.data.Dataset and v1.FixedLenFeature is tf.io.FixedLenFeature
    assert v1.image.resize is not tf.image.resize and not hasattr(tf.image, "resize_bilinear")


def test_sessions_are_refused_by_name():
    with pytest.raises(AttributeError, match="tf.compat.v1.Session is not supported"):
        v1.Session()


def test_old_argument_names_and_order():
    x = np.int32([[1, 2], [3, 4]])
    assert v1.reduce_sum(x, reduction_indices=1, keep_dims=True).numpy().tolist() == [[3], [7]]
    assert v1.gather(x, 1, None, "name", 1).numpy().tolist() == [2, 4]
    with pytest.raises(ValueError, match="`axis` twice"):
        v1.expand_dims(x, 0, dim=1)
    with pytest.raises(TypeError, match="colour"):
        v1.squeeze(x, colour=1)


def test_where_chooses_rows():
    assert v1.where([True, False], [[1, 2], [3, 4]], [[0, 0], [0, 0]]).numpy().tolist() == [[1, 2], [0, 0]]


def test_dropout_takes_the_share_to_keep():
    assert v1.nn.dropout([2.0], 1.0).numpy().tolist() == [2.0]


def test_resize_aligns_corners_of_pixels():
    image = np.uint8([[[0], [10]]])
    assert v1.image.resize_images(image, [1, 4]).numpy().ravel().tolist() == [0, 5, 10, 10]
    assert v1.image.resize_images(image, [1, 2]).dtype == tf.uint8


def test_single_results_are_unpacked():
    assert v1.cond(tf.constant(True), lambda: [tf.constant(1)], lambda: [tf.constant(2)]).shape == []
    assert v1.while_loop(lambda i: i < 3, lambda i: i + 1, [tf.constant(0)]).shape == []


def test_assertion_shows_data():
    with pytest.raises(tf.errors.InvalidArgumentError, match="the label"):
        v1.assert_less(3, 2, data=["the label", 3])


def test_one_shot_iterator():
    dataset = tf.data.Dataset.range(3).map(lambda i: {"x": v1.to_float(i)})
    assert v1.data.make_one_shot_iterator(dataset).get_next()["x"] == 0
    assert v1.data.get_output_types(dataset) == {"x": tf.float32}


def test_record_files(tmp_path):
    path, options = str(tmp_path / "records"), v1.python_io.TFRecordOptions(v1.python_io.TFRecordCompressionType.GZIP)
    with v1.python_io.TFRecordWriter(path, options) as writer:
        writer.write(b"one")
    assert v1.gfile.Exists(filename=path)
    assert list(v1.python_io.tf_record_iterator(path, options)) == [b"one"]


@pytest.mark.parametrize("concentrations", [(2.0, 6.0), (0.02, 0.02)])
def test_beta_has_its_moments(concentrations):
    beta = v1.distributions.Beta(*concentrations)
    samples = beta.sample(20000, seed=1).numpy()
    np.testing.assert_allclose([samples.mean(), samples.std()], [beta.mean(), beta.stddev()], atol=0.02)


def test_logging(caplog):
    with caplog.at_level(logging.INFO, tf.get_logger().name):
        for step in range(4):
            v1.logging.log_every_n(v1.logging.INFO, "step %d", 3, step)
    assert [(record.message, record.filename) for record in caplog.records] == [
        ("step 0", "compat_test.py"),
        ("step 3", "compat_test.py"),
    ]


def test_text_and_bytes():
    assert tf.compat.as_bytes("é") == b"\xc3\xa9" and tf.compat.as_str(b"\xc3\xa9") == "é"
    with pytest.raises(TypeError):
        tf.compat.as_text(1)


def test_there_is_no_accelerator_to_hide():
    assert tf.config.list_physical_devices("GPU") == []
    tf.config.experimental.set_visible_devices([], "GPU")


def test_raw_ops():
    result = tf.raw_ops.Unique(x=[3, 3, 1], out_idx=tf.int64, name="unique")
    assert (result.y.numpy().tolist(), result.idx.dtype) == ([3, 1], tf.int64)
    with pytest.raises(TypeError, match="only keyword arguments"):
        tf.raw_ops.Unique([1])
    with pytest.raises(TypeError, match="has no argument axis"):
        tf.raw_ops.Unique(x=[1], axis=0)
    with pytest.raises(AttributeError, match="nearest supported: tf.raw_ops.Unique"):
        tf.raw_ops.Uniqe(x=[1])
