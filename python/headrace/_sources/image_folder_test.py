import base64
import os
import pickle
import struct
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

ImageFolderDataset = tf.data.ImageFolderDataset
PIXELS = np.arange(6, dtype=np.uint8).reshape(2, 3, 1) * 50
PGM = b"P5 3 2 255\n" + PIXELS.tobytes()

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*names, contents=PGM, root="photos"):
    for name in names:
        (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        os.utime(path, (1_700_000_000, 1_700_000_000))


def labels(dataset):
    return [label for _, label in dataset.as_numpy_iterator()]


def first(dataset):
    return next(dataset.as_numpy_iterator())[0]


def sideways_jpeg():
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    return b"\xff\xd8\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + tf.io.encode_jpeg(PIXELS).numpy()[2:]


def test_order_and_labels():
    names = ["ant/b.PGM", "ant/c.tiff", "ant/a.png/0.jpg", "bee/1.ppm", os.fsdecode(b"bee/\xff.png")]
    write(*names, "ant/._b.png", "ant/Thumbs.db", ".git/0.png", "__MACOSX/0.png", "labels.csv")
    dataset = ImageFolderDataset("photos", channels=1)
    assert (dataset.class_names, dataset.file_paths) == (["ant", "bee"], [f"photos/{name}" for name in names])
    assert labels(dataset) == [0, 0, 0, 1, 1] and len(dataset) == 5
    np.testing.assert_array_equal(first(dataset), PIXELS)
    assert first(ImageFolderDataset("photos", decode=False)) == PGM


def test_a_class_that_is_named_needs_no_folder():
    write("ant/0.png", "cod/0.png")
    assert labels(ImageFolderDataset("photos", ["cod", "bee", "ant"])) == [0, 2]


def test_one_warning_names_what_is_left_out():
    write("ant/0.png", "ant/1.HEIC", "ant/more/2.heic", "ant/notes", "bee/.keep", "cod/0.png", "loose.jpg")
    with pytest.warns(UserWarning, match="reads 1 of the files") as caught:
        ImageFolderDataset("photos", ["ant", "bee", "cdo"])
    (warning,) = caught
    assert warning.filename == __file__
    for part in ("2 .heic, 1 with no suffix, such as ant/1.HEIC", "folder: loose.jpg", "names: cod", "images: bee"):
        assert part in str(warning.message)


def test_a_class_does_not_vanish():
    write("ant/0.png", "bee/0.dcm")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"photos/bee has files \(1 .dcm"):
        ImageFolderDataset("photos")
    with pytest.raises(tf.errors.NotFoundError, match=r"no images in photos/ant.*no class's folder: 0\.png"):
        ImageFolderDataset("photos/ant")


@pytest.mark.parametrize(
    "keywords",
    [
        {"class_names": "ant"},
        {"class_names": ["ant", "ant"]},
        {"class_names": [0, 1]},
        {"decode": False, "channels": 1},
        {"decode": False, "dtype": tf.float32},
        {"decode": False, "apply_exif_orientation": True},
    ],
)
def test_refused_arguments(keywords):
    with pytest.raises(ValueError, match=list(keywords)[-1]):
        ImageFolderDataset("photos", **keywords)


def test_a_damaged_image_is_named():
    write("ant/05.png", contents=b"not an image")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"05\.png"):
        first(ImageFolderDataset("photos"))


def test_photos_are_upright_unless_asked():
    write("ant/0.jpg", contents=sideways_jpeg())
    stored = first(ImageFolderDataset("photos", apply_exif_orientation=False))
    np.testing.assert_array_equal(first(ImageFolderDataset("photos")), np.rot90(stored, -1))


def test_dtype_keeps_16_bits():
    write("ant/0.pgm", contents=b"P2 2 1 65535 7 4095")
    assert first(ImageFolderDataset("photos", channels=1, dtype=tf.uint16)).ravel().tolist() == [7, 4095]


def sides(root="photos", validation=0.25, **keywords):
    parts = ImageFolderDataset(root).split(validation, **keywords)
    return [{os.path.relpath(path, root) for path in part.file_paths} for part in parts]


MANY = [f"{kind}/{kind}{number}.png" for kind in ("ant", "bee") for number in range(100)]


def test_a_split_has_each_image_once_with_its_label():
    write(*MANY)
    parts = ImageFolderDataset("photos", channels=1).split(0.25)
    assert sorted(parts[0].file_paths + parts[1].file_paths) == sorted(f"photos/{name}" for name in MANY)
    assert 30 < len(parts[1]) < 70
    for part in (*parts, pickle.loads(pickle.dumps(parts[1]))):
        np.testing.assert_array_equal(first(part), PIXELS)
    for part in parts:
        assert [part.class_names[label] for label in labels(part)] == [path[7:10] for path in part.file_paths]


def test_a_split_is_the_same_in_every_process_and_release():
    write(*(f"ant/{number}.png" for number in range(12)))
    assert sides()[1] == {"ant/7.png"}
    assert sides(seed=1)[1] == {"ant/7.png", "ant/11.png"}


def test_an_image_stays_on_its_side():
    def moved(name):
        return unicodedata.normalize("NFD", "zebra" + name[3:].replace(".png", ".jpg"))

    names = [name.replace("/", "/é") for name in MANY]
    write(*names)
    write(*map(moved, names), *(f"new/{number}.png" for number in range(50)), root="elsewhere")
    for before, after in zip(sides(), sides("elsewhere"), strict=True):
        assert set(map(moved, before)) < after
    assert sides(validation=0.1)[1] < sides()[1]


def test_a_group_stays_together():
    write(*(f"{kind}/{patient}/{kind}{shot}.png" for kind in "ab" for patient in range(20) for shot in range(3)))
    training, validation = sides(group=os.path.dirname)
    assert not {name.split("/")[1] for name in training} & {name.split("/")[1] for name in validation}


def test_a_split_says_what_a_side_lacks():
    write(*MANY, "rare/0.png")
    with pytest.warns(UserWarning, match="set has no image of rare"):
        sides()
    with pytest.raises(ValueError, match="none of the 201 images"):
        sides(group=lambda _: "all")


def test_a_split_refuses_what_could_differ_between_runs():
    write(*MANY)
    with pytest.raises(TypeError, match="seed must be an integer"):
        sides(seed=None)
    with pytest.raises(TypeError, match="group must return"):
        sides(group=lambda _: object())
    with pytest.raises(ValueError, match="between 0 and 1"):
        sides(validation=20)


# What the release of format 1 stored, for the files and pipelines of the two tests below.
CHECKPOINT = base64.b64decode(
    "SFJTVEFURQEJkGUrWLFyk4ESCwmmbrAepbz/wRgBEgsJFD1qhV+hhDQYASGsZYIy9CMm9ygCOgwKCAQABAoAAAoAEgBCAggBShwSDnBob3Rvcy9h"
    "LzAucG5nGEMggICoseOf58sXShcIBxIHYi8wLnBuZxhDIICAqLHjn+fLF0oXCAcSB2MvMC5wbmcYQyCAgKix45/nyxdKFwgHEgdkLzAucG5nGEMg"
    "gICoseOf58sXShcIBxIHZS8wLnBuZxhDIICAqLHjn+fLF0oXCAcSB2YvMC5wbmcYQyCAgKix45/nyxdpkGUrWLFyk4GY3Gr3EHZAOA=="
)
CACHE = base64.b64decode(
    "iUhSREFUQQoBAAAAAAAAABMABAMBAQMAAAAJAAAAAAAAAAAACgcIBBoDAQEGCgIICRoRCg8IEBAUIAEp7ziKqI0wPN0hB4f+mFIJ80gqGwoQcGhv"
    "dG9zL2FudC8wLmJtcBkLIL4rY9sn5TFlYAfKO4YQUE8AAAAAAAAAPdbhUUa7VvWJSFJEQVRBCg=="
)


def test_a_checkpoint_of_format_1_resumes():
    png = base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVQImWNgAAAAAgAB9HFkpgAAAABJRU5ErkJggg=="
    )
    write(*(f"{kind}/0.png" for kind in "abcdef"), contents=png)
    iterator = ImageFolderDataset("photos").shuffle(4, 1).as_numpy_iterator()
    iterator.restore(CHECKPOINT)
    assert [label for _, label in iterator] == [5, 3, 2, 4]


@pytest.mark.parametrize("upright", [True, False])
def test_a_cache_of_format_1_does_not_keep_a_palette_as_gray(upright):
    bmp = b"BM" + struct.pack("<I4xIIiiHH16xI4x", 62, 58, 40, 1, 1, 1, 8, 1) + bytes([30, 20, 10, 0]) + bytes(4)
    write("ant/0.bmp", contents=bmp)
    Path("cache.headrace").write_bytes(CACHE)
    assert first(ImageFolderDataset("photos", apply_exif_orientation=upright).cache("cache")).tolist() == [
        [[10, 20, 30]]
    ]
