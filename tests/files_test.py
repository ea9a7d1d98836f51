"""Names, archives, Python values and text, in the forms in which people have them."""

import bz2
import csv
import gzip
import io
import lzma
import pickle
import random
import tarfile
import warnings

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
make_csv_dataset = tf.data.experimental.make_csv_dataset
PACKERS = {"": bytes, "GZIP": gzip.compress, "XZ": lzma.compress, "BZIP2": bz2.compress}


def values(dataset):
    return list(dataset.as_numpy_iterator())


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def test_every_reader_takes_a_folder(tmp_path):
    for name in ("a", "deep/b"):
        write(tmp_path / "lines" / f"{name}.csv", name[-1])
        (tmp_path / "records" / name).parent.mkdir(parents=True, exist_ok=True)
        with tf.io.TFRecordWriter(str(tmp_path / "records" / f"{name}.tfrecord")) as writer:
            writer.write(name[-1].encode())
    for folder in ("lines", "records"):
        write(tmp_path / folder / "_SUCCESS", "?")
        write(tmp_path / folder / "._a.csv", "?")
    lines = tmp_path / "lines"
    assert values(tf.data.TFRecordDataset(tmp_path / "records")) == [b"a", b"b"]
    assert values(tf.data.TextLineDataset([lines, lines / "a.csv"])) == [b"a", b"b", b"a"]
    assert values(tf.data.FixedLengthRecordDataset(f"file://{lines}", 1)) == [b"a", b"b"]
    assert values(tf.data.experimental.CsvDataset(lines, [""])) == [(b"a",), (b"b",)]
    for end in ("", "**", "*"):
        rows = make_csv_dataset(lines / end, 2, ["x"], header=False, num_epochs=1, shuffle=False)
        assert values(rows)[0]["x"].tolist() == [b"a", b"b"]
    with pytest.raises(tf.errors.NotFoundError, match="give it to list_files"):
        values(tf.data.TextLineDataset(lines / "*.csv"))


def test_list_files_lists_a_folder_itself_unless_asked(tmp_path):
    paths = [write(tmp_path / name, "") for name in ("a[1]", "a1", "b/c")]
    assert values(Dataset.list_files(tmp_path, shuffle=False)) == [bytes(tmp_path)]
    assert values(Dataset.list_files(tmp_path, shuffle=False, expand_folders=True)) == sorted(map(bytes, paths))
    assert values(Dataset.list_files(paths, shuffle=False)) == sorted(map(bytes, paths))
    assert values(Dataset.from_tensor_slices(np.array(paths))) == list(map(bytes, paths))


def test_what_is_left_out_is_reported(tmp_path, capfd):
    write(tmp_path / "train.csv", "x\n1\n")
    assert len(Dataset.list_files([tmp_path / "*.csv", tmp_path / "*.cvs"])) == 1
    assert "*.cvs" in capfd.readouterr().err
    with pytest.warns(UserWarning, match=r"\*\.cvs"):
        make_csv_dataset([tmp_path / "*.csv", tmp_path / "*.cvs"], 1)
    with pytest.raises(tf.errors.NotFoundError, match=r"\*\.cvs"):
        tf.data.WebDataset([tmp_path / "*.csv", tmp_path / "*.cvs"], ["a"])
    write(tmp_path / "test.csv", "x\n2\n")
    write(tmp_path / "more.dat", "x\n3\n")
    tf.data.experimental.CsvDataset(tmp_path, [0])
    said = capfd.readouterr().err
    assert "more.dat" in said
    assert "several splits" in said


def test_leftovers_and_broken_links_are_reported(tmp_path, capfd):
    for name in ("x.txt", "notice.txt", "x.txt~", "x.txt.part", "_backup/x.txt", "LICENSE"):
        write(tmp_path / "texts" / name, name)
    assert values(tf.data.TextLineDataset(tmp_path / "texts")) == [b"notice.txt", b"x.txt"]
    assert "3 names such as" in capfd.readouterr().err
    write(tmp_path / "photos/dog/0.png", tf.io.encode_png(np.zeros((1, 1, 3), np.uint8)).numpy())
    for name, pattern in [("cat", "*/*.png"), ("emu", "**/*.png")]:
        (tmp_path / "photos" / name).symlink_to("unmounted")
        assert len(Dataset.list_files(tmp_path / "photos" / pattern)) == 1
        assert f"{name} is a link that leads nowhere" in capfd.readouterr().err
    with pytest.raises(tf.errors.NotFoundError, match="cat is a link that leads nowhere"):
        tf.data.ImageFolderDataset(tmp_path / "photos")


def archive(members, format=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as tar:
        for name, contents in members:
            info = tarfile.TarInfo(name)
            if isinstance(contents, tuple):
                info.type, info.linkname = contents
            else:
                info.size = len(contents)
            tar.addfile(info, io.BytesIO(contents) if info.isfile() else None)
    return out.getvalue()


@pytest.mark.parametrize("seed", range(16))
def test_links_read_as_tarfile_reads_them(tmp_path, seed):
    rng = random.Random(seed)
    folder = rng.choice(["", "./d/", "long" * 30 + "/"])
    names = [f"{i:02}.{suffix}" for i in range(12) for suffix in ("a", "b")]
    files = {0, *rng.sample(range(24), 8)}
    members = []
    for i, name in enumerate(names):
        if i in files:
            members.append((folder + name, rng.randbytes(rng.choice([0, 3, 700]))))
        elif rng.random() < 0.5:
            members.append((folder + name, (tarfile.LNKTYPE, folder + names[rng.randrange(i)])))
        else:
            members.append((folder + name, (tarfile.SYMTYPE, names[rng.choice(sorted(files))])))
    plain = archive(members, rng.choice([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]))
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        contents = [tar.extractfile(member).read() for member in tar]
    expected = [{"a": a, "b": b} for a, b in zip(contents[::2], contents[1::2])]
    kind = list(PACKERS)[seed % 4]
    samples = tf.data.WebDataset(write(tmp_path / "0.tar", PACKERS[kind](plain)), ["a", "b"])
    assert values(samples) == expected
    assert values(samples.skip(5)) == expected[5:]
    first, second = samples.as_numpy_iterator(), samples.as_numpy_iterator()
    head = [next(first) for _ in range(rng.randrange(1, 12))]
    second.restore(first.save())
    assert head + list(second) == expected
    if not kind:
        assert sorted(values(samples.global_shuffle(seed=1)), key=str) == sorted(expected, key=str)


def test_a_link_out_of_the_archive_costs_only_its_sample(tmp_path):
    loop, outside = (tarfile.SYMTYPE, "1.a"), (tarfile.SYMTYPE, "/etc/hostname")
    members = [("0.a", outside), ("0.b", b"0"), ("1.a", loop), ("1.b", b"1"), ("2.a", b"2"), ("2.b", b"2")]
    samples = tf.data.WebDataset(write(tmp_path / "0.tar", archive(members)), ["a", "b"])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)(?=.*0\.tar).*'0\.a' is a link to '/etc/hostname'"):
        values(samples)
    assert values(samples.ignore_errors()) == [{"a": b"2", "b": b"2"}]


@pytest.mark.parametrize("kind", ["GZIP", "XZ", "BZIP2"])
def test_compressed_streams_may_be_joined_and_padded_but_not_cut(tmp_path, kind):
    lines = [random.Random(i).randbytes(40).hex().encode() for i in range(3000)]
    first, second = (PACKERS[kind](b"\n".join(part) + b"\n") for part in (lines[:2000], lines[2000:]))
    path = tmp_path / "lines"
    for padding in (0, 1, 10240, 200_000):
        write(path, first + bytes(padding) + second + bytes(padding))
        assert values(tf.data.TextLineDataset(path, kind)) == lines
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"compression_type='{kind}'"):
        values(tf.data.TextLineDataset(path))
    with pytest.raises(tf.errors.DataLossError, match=f"compression_type='{kind}'"):
        values(tf.data.TextLineDataset(path, "XZ" if kind == "GZIP" else "GZIP"))
    for damaged in (first[:-1], first[: len(first) // 2], first + second[:20], first + bytes(9) + b"junk" * 9):
        with pytest.raises(tf.errors.DataLossError, match="lines"):
            values(tf.data.TextLineDataset(write(path, damaged), kind))


@pytest.mark.parametrize("dtype", [tf.int8, tf.uint8, tf.int32, tf.uint32, tf.int64])
def test_an_integer_that_does_not_fit_is_an_error_on_every_way_in(dtype):
    spec = {"id": tf.TensorSpec([None], dtype)}
    ways = [
        lambda item: Dataset.from_generator(lambda: iter([{"id": item}]), output_signature=spec),
        lambda item: Dataset.from_generator(lambda: iter([{"id": item}]), {"id": dtype}),
        lambda item: Dataset.from_indexable([{"id": item}], spec),
        lambda item: Dataset.from_tensors({"id": tf.constant(item, dtype)}),
        lambda item: Dataset.range(1).map(lambda _: {"id": tf.py_function(lambda: np.array(item), [], dtype)}),
    ]
    for way in ways:
        assert values(way([int(dtype.min), int(dtype.max)]))[0]["id"].tolist() == [dtype.min, dtype.max]
        for wrong in ([int(dtype.max) + 1], [1, int(dtype.min) - 1]):
            for item in (wrong, np.array(wrong)):
                with pytest.raises((ValueError, TypeError, tf.errors.OpError), match="fit|convert|is no|too large"):
                    values(way(item))


def test_an_error_names_the_field_and_the_row():
    items = [{"id": 1}, {"id": 2**31}, {"id": 3}]
    spec = {"id": tf.TensorSpec([], tf.int32)}
    numbers = Dataset.from_generator(lambda: iter(items), output_signature=spec)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Element 1\['id'\].* 2147483648 does not fit int32"):
        values(numbers)
    assert values(numbers.ignore_errors()) == [items[0], items[2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"item 1 .*\['id'\].* does not fit int32"):
        values(Dataset.from_indexable(items, spec))
    for usual, odd in [("fine", float("nan")), ("fine", None), (1.5, None), (1, "n/a")]:
        for row in (0, 7):
            column = np.array([usual] * 9, object)
            column[row] = odd
            for given in (column, list(column)):
                with pytest.raises(ValueError, match=rf"\[1\]\['x'\].* {odd!r} in row {row} is not"):
                    Dataset.from_tensor_slices((np.ones(9), {"x": given}))
    with pytest.raises(ValueError, match="-9999 in row 1 is masked"):
        Dataset.from_tensor_slices(np.ma.masked_equal([3, -9999], -9999))
    table = np.array([[1, 0.1, True], [1_700_000_001, 0.5, False]], object)
    with pytest.raises(ValueError, match=r"1700000001\S* in row 1, at \[1, 0\], does not fit float32"):
        Dataset.from_tensor_slices(table)
    assert values(Dataset.from_tensor_slices(table[:1]))[0].tolist() == [1, np.float32(0.1), 1]


def test_only_a_read_only_map_is_shared(tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((64, 256), np.float32))
    writable, read_only = (np.load(tmp_path / "rows.npy", mmap_mode=mode) for mode in ("r+", "r"))
    frozen = writable.view()
    frozen.flags.writeable = False
    datasets = [Dataset.from_tensor_slices(rows) for rows in (read_only, read_only[8:], writable, frozen)]
    # Only a test would change the file, to see which datasets are over its memory.
    writable[:] = np.arange(64)[:, None]
    del read_only
    assert [values(dataset)[1][0] for dataset in datasets] == [1, 9, 0, 0]
    batches = datasets[0].shuffle(64, seed=1).map(lambda row: row + 1).batch(64)
    del datasets
    for batch in values(batches) + values(pickle.loads(pickle.dumps(batches))):
        assert sorted(batch[:, 0]) == list(range(1, 65))
        batch[:] = 0
    assert writable[:, 0].tolist() == list(range(64))


def test_nothing_writes_into_a_read_only_map(tmp_path):
    np.save(tmp_path / "rows.npy", np.ones((1, 4096), np.float32))
    rows = Dataset.from_tensor_slices(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    (row,) = rows
    (array,) = values(rows.batch(1))
    del rows
    array += 1
    assert (array.sum(), (row + 1).numpy().sum(), row.numpy().sum()) == (8192, 8192, 4096)


def columns(tmp_path, text, **options):
    (batch,) = values(make_csv_dataset(write(tmp_path / "t.csv", text), 999, num_epochs=1, shuffle=False, **options))
    return {name: (column.dtype.name, column.tolist()) for name, column in batch.items()}


@pytest.mark.parametrize("end", [",\n", ",\r\n,\r\n", ",", ", \n\n,\n", ",\n" * 300_000], ids=range(5))
def test_bare_separators_are_blank_only_at_the_end(tmp_path, end):
    assert columns(tmp_path, "a,b\n1,2\n,\n,4\n" + end) == {"a": ("int32", [1, 0, 0]), "b": ("int32", [2, 0, 4])}
    path = write(tmp_path / "t.gz", gzip.compress(f"1,2\n{end}\n3,4\n{end}".encode()))
    rows = values(tf.data.experimental.CsvDataset(path, [0, ""], "GZIP", buffer_size=3, select_cols=[0, 1]))
    assert (len(rows), rows[-1]) == (2 + end.count(","), (3, b"4"))


@pytest.mark.parametrize(
    ("text", "line", "cell"),
    [
        ("w,h\nkg,cm\n1,2\n3,4\n", 2, "kg"),
        ("year,n\n2020,1\n2021,2\nTotal,3\n", 4, "Total"),
        ("who,n\nann,1\nbo,2\nGrand total,3\n,\n", 4, "Grand total"),
        ("a,price\n1,$1.50\n2,$3\n", 2, "$1.50"),
        ('a,n\n1,999\n2,"1,000"\n', 3, "1,000"),
        ('a,n\n1,"12,5 €"\n', 2, "12,5 €"),
        ("a,n\n1,7\n2,(3.5)\n", 3, "(3.5)"),
        ("a,n\n1,12%\n", 2, "12%"),
        ("a,n\n1,N/A\n2,$5\n3,$-\n", 3, "$5"),
        ("who,n\nann,1.5\nbo,2\nTotal,3.5\nSource: a survey,\n", 4, "Total"),
    ],
)
def test_a_cell_that_would_make_strings_of_numbers_is_named(tmp_path, text, line, cell):
    with pytest.raises(ValueError, match="column_defaults") as raised:
        columns(tmp_path, text)
    assert f"Line {line} of {tmp_path}/t.csv has {cell!r}" in str(raised.value)
    assert any(cell.encode() in cells for _, cells in columns(tmp_path, text, column_defaults=["", ""]).values())


def test_columns_of_text_stay_so(tmp_path):
    text = "n,ticket,host,day,kind\n1,A/5 21171,10.0.0.1,1.2.2024,Total\n2,113803,10.100.200.100,1.3.2024,Total\n"
    with warnings.catch_warnings(action="error"):
        assert [dtype for dtype, _ in columns(tmp_path, text).values()] == ["int32"] + ["object"] * 4
        assert columns(tmp_path, "word,n\nthe,9\nof,4\ntotal,1\n")["n"] == ("int32", [9, 4, 1])
    with pytest.warns(UserWarning, match=r"Line 2 .* '3,7' .* decimal commas"):
        assert columns(tmp_path, 'a,b\n1,"3,7"\n2,5\n')["b"] == ("object", [b"3,7", b"5"])
    with pytest.warns(UserWarning, match=r"Line 3 .* '\?' .* na_value"):
        assert columns(tmp_path, "a,b\n1,1\n2,?\n3,3\n")["b"] == ("object", [b"1", b"?", b"3"])


def test_types_widen_and_fields_may_be_long(tmp_path):
    limit = csv.field_size_limit()
    found = columns(tmp_path, f"a,b,c,d,e\n1,1,1,1,x\n2,{2**31},0.5,1e300,{'y' * 200_000}\n")
    assert [dtype for dtype, _ in found.values()] == ["int32", "int64", "float32", "float64", "object"]
    assert (found["d"][1], len(found["e"][1][1]), csv.field_size_limit()) == ([1, 1e300], 200_000, limit)


@pytest.mark.parametrize(
    ("text", "words"),
    [(b"a\rb\rc\r", ["a", "b", "c"]), (b"a\rb\rc\r\n", ["a", "b", "c"]), (b"a\r\nb\rb\nc", ["a", "b\rb", "c"])],
)
def test_a_vocabulary_may_have_any_line_ends(tmp_path, text, words):
    lines = tf.lookup.TextFileInitializer(str(write(tmp_path / "words", text)), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(lines, -1)
    assert (table.lookup(tf.constant(words)).numpy().tolist(), int(table.size())) == ([0, 1, 2], 3)


def test_stray_spaces_and_separators_are_pointed_out(tmp_path, capfd):
    with pytest.warns(UserWarning, match="a space follows each separator"):
        assert columns(tmp_path, "a, b\n1, x\n")[" b"] == ("object", [b" x"])
    with pytest.warns(UserWarning, match="ends in a separator"):
        assert list(columns(tmp_path, "a,b,\n1,2,\n")) == ["a", "b", ""]
    for text, said in [("a \nb \n", "Every line"), ("a\n   \n", "only spaces"), ("a\n \n", "")]:
        lines = tf.lookup.TextFileInitializer(str(write(tmp_path / "words", text)), tf.string, -2, tf.int64, -1)
        assert int(tf.lookup.StaticHashTable(lines, -1).size()) == 2
        warning = capfd.readouterr().err
        assert (said in warning, bool(warning)) == (True, bool(said))
