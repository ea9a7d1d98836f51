"""Bad input gives the matching error, names its file and record, and comes after all that precedes it."""

import re
import subprocess
import sys
import textwrap
import zlib

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
RECORDS = 12  # In each of two files.
BAD = 7  # The record of the second file that is at fault.


def jpeg(size=16):
    return tf.io.encode_jpeg(np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)).numpy()


def example(number, image):
    features = {
        "number": tf.train.Feature(int64_list=tf.train.Int64List(value=[number])),
        "image": tf.train.Feature(bytes_list=tf.train.BytesList(value=[image])),
    }
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def parse(record):
    features = {"number": tf.io.FixedLenFeature([], tf.int64), "image": tf.io.FixedLenFeature([], tf.string)}
    parsed = tf.io.parse_single_example(record, features)
    return parsed["number"], tf.io.decode_jpeg(parsed["image"], channels=3)


def write_files(folder, bad_record=None):
    """Two files of numbered images. Returns their paths, and the offset of record BAD in the second."""
    paths, image = [folder / "first.tfrecord", folder / "second.tfrecord"], jpeg()
    for index, path in enumerate(paths):
        records = [example(index * RECORDS + i, image) for i in range(RECORDS)]
        if index == 1 and bad_record is not None:
            records[BAD] = bad_record
        with tf.io.TFRecordWriter(str(path)) as writer:
            for record in records:
                writer.write(record)
    return paths, sum(len(record) + 16 for record in records[:BAD])


def missing_file(folder):
    paths, _ = write_files(folder)
    paths[1].unlink()
    return paths, tf.errors.NotFoundError, 0


def flipped_bit(folder):
    paths, offset = write_files(folder)
    contents = bytearray(paths[1].read_bytes())
    contents[offset + 40] ^= 1
    paths[1].write_bytes(contents)
    return paths, tf.errors.DataLossError, BAD


def truncated_file(folder):
    paths, offset = write_files(folder)
    paths[1].write_bytes(paths[1].read_bytes()[: offset + 40])
    return paths, tf.errors.DataLossError, BAD


def no_example(folder):
    return write_files(folder, b"\xff" * 30)[0], tf.errors.InvalidArgumentError, BAD


def truncated_jpeg(folder):
    return write_files(folder, example(RECORDS + BAD, jpeg()[:700]))[0], tf.errors.InvalidArgumentError, BAD


FAULTS = [missing_file, flipped_bit, truncated_file, no_example, truncated_jpeg]


def interleaved(parallelism):
    return lambda files: Dataset.from_tensor_slices(files).interleave(tf.data.TFRecordDataset, 2, 1, parallelism)


# Each reader, and whether it takes from the files in turn.
READERS = {
    "in order": (tf.data.TFRecordDataset, False),
    "flat_map": (lambda files: Dataset.from_tensor_slices(files).flat_map(tf.data.TFRecordDataset), False),
    "interleave": (interleaved(None), True),
    "parallel interleave": (interleaved(2), True),
}


@pytest.fixture(params=["rewritten", "as written"])
def options(request):
    options = tf.data.Options()
    if request.param == "as written":
        options.experimental_optimization.apply_default_optimizations = False
        options.autotune.enabled = False
    return options


def read_to_error(dataset, error_class):
    """The numbers that come before the error, and its message."""
    numbers = []
    with pytest.raises(error_class) as error:
        for number, _ in dataset.as_numpy_iterator():
            numbers.append(number.tolist())
    return numbers, str(error.value)


def numbers_before(record, in_turn):
    if in_turn:
        return [n for i in range(record) for n in (i, RECORDS + i)] + [record]
    return list(range(RECORDS + record))


def whole_batches(numbers, size):
    return [numbers[start : start + size] for start in range(0, len(numbers) - size + 1, size)]


def assert_names(message, path, record):
    assert str(path) in message and "first.tfrecord" not in message
    if path.exists():
        assert re.search(rf"\brecord {record}\b", message), message


@pytest.mark.parametrize("batch_size", [None, 4])
@pytest.mark.parametrize("parallelism", [None, 3, tf.data.AUTOTUNE])
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("fault", FAULTS)
def test_error_follows_the_earlier_elements(tmp_path, options, fault, reader, parallelism, batch_size):
    paths, error_class, record = fault(tmp_path)
    read, in_turn = READERS[reader]
    dataset, expected = read(list(map(str, paths))).map(parse, parallelism), numbers_before(record, in_turn)
    if batch_size:
        dataset, expected = dataset.batch(batch_size), whole_batches(expected, batch_size)
    numbers, message = read_to_error(dataset.prefetch(2).with_options(options), error_class)
    assert numbers == expected
    assert_names(message, paths[1], record)


@pytest.mark.parametrize("parallelism", [None, 3])
@pytest.mark.parametrize("fault", [no_example, truncated_jpeg])
def test_a_shuffled_record_keeps_its_origin_and_its_place(tmp_path, options, fault, parallelism):
    def shuffled(paths):
        return tf.data.TFRecordDataset(list(map(str, paths))).shuffle(6, seed=1).map(parse, parallelism)

    order = [number for number, _ in shuffled(write_files(tmp_path)[0]).as_numpy_iterator()]
    paths, error_class, record = fault(tmp_path)
    numbers, message = read_to_error(shuffled(paths).batch(2).with_options(options), error_class)
    assert numbers == whole_batches(order[: order.index(RECORDS + record)], 2)
    assert_names(message, paths[1], record)


@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_before_a_shuffle_loses_no_element(tmp_path, options, fault):
    """The error overtakes what is in the buffer, which is delivered after it."""
    paths, error_class, record = fault(tmp_path)
    dataset = tf.data.TFRecordDataset(list(map(str, paths))).map(parse, 3).shuffle(6).with_options(options)
    iterator, numbers = dataset.as_numpy_iterator(), []
    with pytest.raises(error_class) as error:
        numbers.extend(number for number, _ in iterator)
    assert_names(str(error.value), paths[1], record)
    assert len(numbers) >= RECORDS + record - 6
    numbers.extend(number for number, _ in iterator)
    assert sorted(numbers)[: RECORDS + record] == list(range(RECORDS + record))


@pytest.mark.parametrize("batch_parallelism", [None, 2])
@pytest.mark.parametrize("parallelism", [None, 3])
@pytest.mark.parametrize("reader", READERS)
def test_a_shape_that_does_not_fit_the_batch(tmp_path, options, reader, parallelism, batch_parallelism):
    paths, _ = write_files(tmp_path, example(RECORDS + BAD, jpeg(24)))
    read, in_turn = READERS[reader]
    dataset = read(list(map(str, paths))).map(parse, parallelism).batch(4, num_parallel_calls=batch_parallelism)
    numbers, message = read_to_error(dataset.with_options(options), tf.errors.InvalidArgumentError)
    assert numbers == whole_batches(numbers_before(BAD, in_turn), 4)
    assert "[16,16,3]" in message and "[24,24,3]" in message
    assert str(paths[1]) in message and f"record {BAD} " in message


@pytest.mark.parametrize("parallelism", [None, 3])
@pytest.mark.parametrize(
    "contents, error_class",
    [
        (None, tf.errors.NotFoundError),
        (b"", tf.errors.InvalidArgumentError),
        (jpeg()[:700], tf.errors.InvalidArgumentError),
    ],
    ids=["missing", "empty", "truncated"],
)
def test_a_bad_image_file(tmp_path, options, contents, error_class, parallelism):
    paths = [tmp_path / f"{number}.jpg" for number in range(8)]
    for number, path in enumerate(paths):
        if (data := contents if number == 5 else jpeg()) is not None:
            path.write_bytes(data)
    dataset = Dataset.from_tensor_slices(list(map(str, paths))).enumerate()
    dataset = dataset.map(lambda number, path: (number, tf.io.read_file(path)), parallelism)
    dataset = dataset.map(lambda number, data: (number, tf.io.decode_jpeg(data)), parallelism).batch(2)
    numbers, message = read_to_error(dataset.with_options(options), error_class)
    assert numbers == [[0, 1], [2, 3]]
    assert re.findall(r"\d\.jpg", message) == ["5.jpg"]


def test_a_pattern_that_matches_nothing(tmp_path):
    pattern = str(tmp_path / "*.tfrecord")
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(pattern)):
        Dataset.list_files(pattern)
    (tmp_path / "a.txt").touch()
    patterns = Dataset.from_tensor_slices([str(tmp_path / "*.txt"), pattern])
    iterator = patterns.interleave(Dataset.list_files, 1, num_parallel_calls=1).as_numpy_iterator()
    assert next(iterator).endswith(b"a.txt")
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(pattern)):
        next(iterator)


@pytest.mark.parametrize("parallelism", [None, 3])
def test_an_error_names_the_op_and_the_users_line(options, parallelism):
    def look_up(x):
        shifted = x + 1
        return tf.gather([10, 20, 30], shifted) * 2

    line = look_up.__code__.co_firstlineno + 2
    iterator = iter(Dataset.range(5).map(look_up, parallelism).map(lambda x: x + 1).with_options(options))
    assert [next(iterator), next(iterator)] == [41, 61]
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"Gather\w* \(.*bad_input_test\.py:{line}\)"):
        next(iterator)


def test_an_error_after_a_crop_is_fused_names_the_users_line(tmp_path):
    def crop(data):
        image = tf.io.decode_jpeg(data, channels=3)
        return tf.image.random_crop(image, [8, 8, 3])

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Jpeg \(.*bad_input_test\.py:\d+\)"):
        list(Dataset.from_tensor_slices([jpeg(), jpeg()[:700]]).map(crop))


@pytest.mark.parametrize("parallelism", [None, 3])
def test_random_damage_never_crashes_or_hangs(parallelism):
    random, image = np.random.default_rng(1), jpeg(32)

    def damaged(data):
        array = np.frombuffer(data, np.uint8).copy()
        array[random.integers(len(array), size=2)] = random.integers(256, size=2)
        return array.tobytes()[: random.integers(2 * len(array))]

    records = [damaged(example(i, image)) if i % 2 else example(i, damaged(image)) for i in range(400)]
    iterator, failures = iter(Dataset.from_tensor_slices(records).map(parse, parallelism)), 0
    for _ in records:
        try:
            next(iterator)
        except tf.errors.InvalidArgumentError:
            failures += 1
    assert 0 < failures < len(records) and next(iterator, None) is None


def test_an_uncaught_error_ends_the_program(tmp_path):
    paths, _, _ = flipped_bit(tmp_path)
    script = """
        import sys, headrace as tf
        records = tf.data.TFRecordDataset(sys.argv[1:], num_parallel_reads=2).repeat()
        iterator = iter(records.map(tf.strings.length, 3).batch(4).prefetch(4))
        list(iterator)
    """
    command = [sys.executable, "-c", textwrap.dedent(script), *paths]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "DataLossError" in result.stderr


@pytest.mark.parametrize("buffer_size", [16, 1 << 20])
@pytest.mark.parametrize("size", [10, 70_000, 700_000])
def test_nothing_is_made_up_at_a_bad_symbol(tmp_path, size, buffer_size):
    data = bytes(np.random.default_rng(size).integers(1, 40, size, np.uint8))
    packer = zlib.compressobj()
    # A block with the fixed codes, and in it a match whose distance code does not exist.
    block = int(("0" + "10" + "0001000" + "11110")[::-1], 2).to_bytes(300, "little")
    (tmp_path / "file").write_bytes(packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) + block)
    dataset = tf.data.FixedLengthRecordDataset(str(tmp_path / "file"), 5, 0, 0, buffer_size, "ZLIB")
    records = []
    with pytest.raises(tf.errors.DataLossError, match="is damaged"):
        for record in dataset.as_numpy_iterator():
            records.append(record)
    assert b"".join(records) == data
