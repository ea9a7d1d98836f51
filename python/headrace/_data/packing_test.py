import itertools
import random

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def sequences(lengths):
    """Token k of sequence n, from 1, is n * 1000 + k."""
    numbered = Dataset.from_tensor_slices(np.int64(lengths)).enumerate(1)
    return numbered.map(lambda number, size: number * 1000 + tf.range(size))


def rows_of(dataset):
    return [{key: value.tolist() for key, value in row.items()} for row in dataset.as_numpy_iterator()]


def figures(iterator):
    return next(stage.figures for stage in iterator.report().stages if stage.figures)


def plain_pack(lengths, length, mode, overlong, open_rows):
    """The segments of each row."""
    pieces = [[n * 1000 + k for k in range(size)] for n, size in enumerate(lengths, 1)]
    if mode == "split":
        stream = [token for piece in pieces for token in piece]
        rows = (stream[at : at + length] for at in range(0, len(stream), length))
        return [[list(same) for _, same in itertools.groupby(row, lambda token: token // 1000)] for row in rows]
    if overlong == "split":
        pieces = [piece[at : at + length] for piece in pieces for at in range(0, len(piece), length)]
    rows = []
    for piece in (piece[:length] for piece in pieces if piece and (len(piece) <= length or overlong != "drop")):
        fitting = [row for row in rows[-open_rows:] if sum(map(len, row)) + len(piece) <= length]
        if not fitting:
            rows.append([piece])
        else:
            (fitting[0] if mode == "first_fit" else max(fitting, key=lambda row: sum(map(len, row)))).append(piece)
    return rows


@pytest.mark.parametrize("seed", range(40))
def test_rows_are_those_of_a_plain_packer(seed):
    draws = random.Random(seed)
    length, mode = draws.choice([1, 7, 16]), draws.choice(["split", "first_fit", "best_fit"])
    lengths = [draws.choice([0, 1, 2, 3, 5, 8, 16, 40]) for _ in range(draws.randrange(1, 150))]
    overlong, open_rows = draws.choice(["truncate", "drop", "split"]), draws.choice([1, 3, 64])
    settings = {} if mode == "split" else {"overlong": overlong, "open_rows": open_rows}

    def padded(values):
        return (values + [0] * length)[:length]

    expected = [
        {
            "tokens": padded([token for segment in row for token in segment]),
            "segment_ids": padded([number for number, segment in enumerate(row, 1) for _ in segment]),
            "positions": padded([position for segment in row for position in range(len(segment))]),
        }
        for row in plain_pack(lengths, length, mode, overlong, open_rows)
    ]
    assert rows_of(sequences(lengths).pack(length, mode, **settings)) == expected


def test_fields_are_cut_alike_and_keep_their_steps():
    fields = sequences([3, 2]).map(lambda x: {"z": tf.stack([x, -x], 1), "a": tf.strings.as_string(x)})
    packed = fields.pack(4, padding_values={"z": np.int64(9), "a": "-"})
    assert packed.element_spec["z"] == tf.TensorSpec([4, 2], tf.int64)
    assert rows_of(packed)[1] == {
        "a": [b"2001", b"-", b"-", b"-"],
        "z": [[2001, -2001], [9, 9], [9, 9], [9, 9]],
        "segment_ids": [1, 0, 0, 0],
        "positions": [0, 0, 0, 0],
    }


def test_fields_with_lengths_of_their_own_share_segment_ids():
    pairs = Dataset.zip({"inputs": sequences([2, 3, 0]), "targets": sequences([1, 1, 1])})
    first, second = rows_of(pairs.pack({"inputs": 4, "targets": 3}))
    assert first == {
        "inputs": [1000, 1001, 0, 0],
        "inputs_segment_ids": [1, 1, 0, 0],
        "inputs_positions": [0, 1, 0, 0],
        "targets": [1000, 3000, 0],
        "targets_segment_ids": [1, 2, 0],
        "targets_positions": [0, 0, 0],
    }
    assert second["inputs"] == [2000, 2001, 2002, 0]


@pytest.mark.parametrize("mode", ["split", "best_fit"])
def test_an_error_costs_only_its_own_sequence(mode):
    def check(tokens):
        tf.debugging.assert_equal(tf.size(tokens) == 2, False)
        return tokens

    rows = rows_of(sequences([1, 2, 3, 2, 1]).map(check).pack(8, mode).ignore_errors())
    assert [row["tokens"] for row in rows] == [[1000, 3000, 3001, 3002, 5000, 0, 0, 0]]


def test_the_report_says_what_was_cut_or_dropped():
    for settings, expected in [
        ({"mode": "first_fit", "overlong": "truncate"}, {"truncated_elements": 1, "truncated_tokens": 5, "fill": 0.75}),
        ({"mode": "first_fit", "overlong": "drop"}, {"dropped_elements": 1, "dropped_tokens": 9, "fill": 0.5}),
        ({"drop_remainder": True}, {"splits": 2, "dropped_elements": 1, "dropped_tokens": 3, "fill": 1}),
    ]:
        iterator = sequences([2, 9]).pack(4, **settings).as_numpy_iterator()
        list(iterator)
        assert {name: value for name, value in figures(iterator).items() if value} == expected
    assert "dropped_tokens 3, fill 1" in iterator.report().to_text()


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda d: d.pack(4, "best_fit"), '"tokens" has length 9, and a row holds 4.*overlong'),
        (lambda d: d.pack(4, overlong="drop"), "are for the modes"),
        (lambda d: d.pack(4, "first_fit", drop_remainder=True), "remainder"),
        (lambda d: d.pack(0), "a length must be from 1"),
        (lambda d: d.pack(4, "worst_fit"), "worst_fit"),
        (lambda d: d.pack({"text": 4}), "lengths for"),
        (lambda d: d.map(lambda x: {"a": x, "id": 3}).pack(4), '"id" is int32.*Only sequences'),
        (lambda d: d.map(lambda x: {"a": x, "b": x[1:]}).pack(4), "cannot be cut alike"),
        (lambda d: d.map(lambda x: {"a": x, "b": x}).pack({"a": 4, "b": 4}, "split"), "belong together"),
        (lambda d: d.map(lambda x: {"a": x, "positions": x}).pack(4), "Rename"),
        (lambda d: d.map(lambda x: (x, x)).pack(4), "flat dict"),
    ],
)
def test_what_cannot_be_packed_is_refused(pack, message):
    with pytest.raises((ValueError, TypeError, tf.errors.InvalidArgumentError), match=message):
        rows_of(pack(sequences([9])))


def test_a_checkpoint_holds_no_tokens():
    iterator = sequences([900] * 300).pack(2000, "best_fit").as_numpy_iterator()
    next(iterator)
    assert len(iterator.save()) < 4000


def test_batches_by_size_are_bounded_and_no_element_waits_for_ever():
    lengths = [300, *np.random.RandomState(0).randint(10, 60, 3000)]
    batches = sequences(lengths).batch_by_size(tf.size, 900, padding_values=np.int64(-1), max_wait=20)
    batches = list(batches.as_numpy_iterator())
    assert max(batch.size for batch in batches) <= 900
    assert sorted(row[0] // 1000 for batch in batches for row in batch) == list(range(1, 3002))
    assert sum((batch >= 0).sum() for batch in batches) == sum(lengths) > 0.9 * sum(batch.size for batch in batches)
    assert batches[20].shape == (1, 300)


def test_an_element_beyond_the_size_of_a_batch_is_an_error():
    batches = sequences([2, 9, 2]).batch_by_size(tf.size, 8)
    with pytest.raises(tf.errors.InvalidArgumentError, match="size 9 is beyond max_size"):
        list(batches)
    assert [batch.tolist() for batch in batches.ignore_errors().as_numpy_iterator()] == [[[1000, 1001], [3000, 3001]]]


@pytest.mark.parametrize(("lanes", "files"), [(32, 8), (24, 16), (8, 8)])
def test_lanes_that_share_files_have_each_sequence_once(lanes, files, tmp_path):
    for file in range(files):
        (tmp_path / f"{file}.txt").write_text("".join(f"{file * 100 + line}\n" for line in range(1, 30 + file)))
    numbers = tf.data.TextLineDataset(sorted(map(str, tmp_path.iterdir()))).shuffle(9).map(tf.strings.to_number)
    packed = numbers.map(lambda number: tf.fill([2], number)).pack(5)

    def tokens(*datasets):
        return sorted(token for each in datasets for row in rows_of(each) for token in row["tokens"] if token)

    shares = [packed.for_rank(rank, 2, lanes) for rank in range(2)]
    assert tokens(*shares) == tokens(*shares) == tokens(packed)
