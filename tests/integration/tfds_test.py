"""headrace.tfds beside tensorflow-datasets, on directories which that writes."""

import io
import json
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
import tensorflow
import tensorflow_datasets as real
from tensorflow_datasets.core.utils import gcs_utils

import headrace as tf
from headrace import tfds
from headrace._integrations.tfds import builders, definitions

gcs_utils._is_gcs_disabled = True  # Or builders look for their metadata in a public bucket.
F = real.features
BRIDGE = Path(__file__).parents[3] / "shared/samples/tfds_rlds_bridge"


def prepare(root, name, features, splits, config=None, version="1.0.0", shards=1, **info):
    class Prepared(real.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = real.core.Version(version)
        BUILDER_CONFIGS = [real.core.BuilderConfig(name=config)] if config else []

        def _info(self):
            return real.core.DatasetInfo(builder=self, features=F.FeaturesDict(features), description="Été", **info)

        def _split_generators(self, _):
            return {split: self._generate_examples(examples) for split, examples in splits.items()}

        def _generate_examples(self, examples):
            yield from enumerate(examples)

    Prepared.name = name
    settings = real.download.DownloadConfig(try_download_gcs=False, num_shards=shards)
    Prepared(data_dir=root).download_and_prepare(download_config=settings)


def everything():
    tiny = F.Image(shape=(None, None, 3))
    return {
        "png": F.Image(),
        "jpeg": F.Image(shape=(16, 16, 3), encoding_format="jpeg"),
        "deep": F.Image(shape=(4, 4, 1), dtype=np.uint16),
        "depth": F.Image(shape=(None, None, 1), dtype=np.float32),
        "mask": F.LabeledImage(labels=["sky", "sea"]),
        "video": F.Video(shape=(None, 4, 4, 3)),
        "audio": F.Audio(sample_rate=8000),
        "short_audio": F.Audio(dtype=np.int16),
        "text": F.Text(),
        "label": F.ClassLabel(names=["chat", "émeu", "dog"]),
        "a/b": F.ClassLabel(num_classes=7),
        "flag": np.bool_,
        "huge": np.uint64,
        "double": F.Scalar(np.float64),
        "maybe": F.Scalar(np.int32, optional=True),
        "columns": F.Tensor(shape=(2, None), dtype=np.int8),
        "raw": F.Tensor(shape=(None, 2), dtype=np.float64, encoding="bytes"),
        "free": F.Tensor(shape=(None, None), dtype=np.int32, encoding="zlib"),
        "objects": F.Sequence({"box": F.BBoxFeature(), "label": F.ClassLabel(names=["x", "y"]), "crop": tiny}),
        "pair": F.Sequence(F.Text(), length=2),
        "ragged": F.Sequence(F.Sequence({"n": np.int32, "image": F.Image(shape=(2, 2, 1))})),
        "two": F.Translation(["de", "en"]),
        "many": F.TranslationVariableLanguages(["de", "en"]),
        "steps": F.Dataset({"view": {"image": tiny}, "reward": np.float32, "words": F.Sequence(F.Text())}),
    }


def example(i):
    random = np.random.default_rng(i)

    def pixels(*shape, dtype=np.uint8):
        return random.integers(0, np.iinfo(dtype).max, shape, dtype)

    box = F.BBox(0.0, 0.1, 0.5, 1.0)
    return {
        "png": pixels(3 + i, 5, 3),
        "jpeg": pixels(16, 16, 3),
        "deep": pixels(4, 4, 1, dtype=np.uint16),
        "depth": random.random((3, 2, 1), np.float32),
        "mask": pixels(3, 3, 1) % 2,
        "video": list(pixels(i + 1, 4, 4, 3)),
        "audio": np.arange(-i, 50),
        "short_audio": np.arange(i + 1, dtype=np.int16),
        "text": "é" * i,
        "label": i % 3,
        "a/b": i,
        "flag": i % 2 == 0,
        "huge": np.uint64(2**64 - 1 - i),
        "double": i / 3,
        "maybe": i if i % 2 else None,
        "columns": pixels(2, i + 1, dtype=np.int8),
        "raw": random.random((i, 2)),
        "free": pixels(i + 1, 3, dtype=np.int32),
        "objects": [{"box": box, "label": j % 2, "crop": pixels(2, 3, 3)} for j in range(i)],
        "pair": ["a", str(i)],
        "ragged": [[{"n": k, "image": pixels(2, 2, 1)} for k in range(j)] for j in range(i)],
        "two": {"de": "Hund", "en": "dog"},
        "many": {"de": ["a", "b"], "en": "c"},
        "steps": [{"view": {"image": pixels(j + 1, 2, 3)}, "reward": j, "words": ["w"] * j} for j in range(i + 1)],
    }


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("tfds")
    prepare(root, "kinds", everything(), {"train": map(example, range(5))}, supervised_keys=({"x": "png"}, "label"))

    def numbers(ids):
        return [{"id": i, "row": np.arange(i % 3 + 1)} for i in ids]

    features = {"id": np.int64, "row": F.Tensor(shape=(None,), dtype=np.int64)}
    for version in ("1.9.0", "1.10.0", "2.0.0"):
        splits = {"train": numbers(range(437)), "test": numbers(range(1000, 1030))}
        prepare(root, "numbers", features, splits, "small", version, shards=19, supervised_keys=("row", "id"))
    prepare(root, "ordered", features, {"train": numbers(range(60))}, shards=3, disable_shuffling=True)
    return root


def plain(value):
    """What either library's as_numpy gives, in a form that compares dtypes and shapes too."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(map(plain, value))
    if hasattr(value, "flat_values"):
        return "ragged", plain([part.numpy() for part in (value.flat_values, *value.nested_row_splits)])
    if isinstance(value, (np.ndarray, np.generic)):
        return str(value.dtype), value.shape, value.tolist()
    return value if isinstance(value, bytes) else list(map(plain, value))


def specs(spec):
    if isinstance(spec, (dict, tuple)):
        return {key: specs(spec[key]) for key in (spec if isinstance(spec, dict) else range(len(spec)))}
    return specs(spec.element_spec) if hasattr(spec, "element_spec") else (spec.dtype.name, spec.shape.as_list())


def check_same(folder, arguments):
    """`arguments` gives those of as_dataset, for either library."""
    theirs, ours = (lib.builder_from_directory(str(folder)).as_dataset(**arguments(lib)) for lib in (real, tfds))
    assert plain(tfds.as_numpy(ours)) == plain(real.as_numpy(theirs))
    return theirs, ours


def test_every_kind_of_feature(root):
    theirs, ours = check_same(root / "kinds/1.0.0", lambda _: {"split": "train"})
    assert specs(ours.element_spec) == specs(theirs.element_spec)
    assert len(ours) == 5


def test_info(root):
    for name in ("kinds/1.0.0", "numbers/small/2.0.0"):
        theirs, ours = (lib.builder_from_directory(str(root / name)).info for lib in (real, tfds))
        for field in ("name", "full_name", "version", "description", "supervised_keys", "dataset_size", "data_dir"):
            assert getattr(ours, field) == getattr(theirs, field), field
        assert ours.features.shape == theirs.features.shape
        for field in ("num_examples", "num_shards", "shard_lengths", "filenames", "num_bytes"):
            assert getattr(ours.splits["train"], field) == getattr(theirs.splits["train"], field), field
    features = tfds.builder("kinds", data_dir=root).info.features
    assert features["label"].names == ["chat", "émeu", "dog"] and features["label"].str2int("dog") == 2
    assert features["objects"]["label"].int2str(1) == "y" and features["a/b"].num_classes == 7
    assert features["mask"].names == ["sky", "sea"] and features["audio"].sample_rate == 8000


def test_decoders(root):
    def arguments(lib):
        ops = tensorflow if lib is real else tf

        @lib.decode.make_decoder()
        def mirrored(stored, feature, axis):
            return ops.reverse(feature.decode_example(stored), [axis])

        skip = lib.decode.SkipDecoding
        decoders = {
            "png": skip(),
            "jpeg": mirrored(1),
            "video": mirrored(0),
            "objects": {"crop": skip()},
            "free": skip(),
        }
        return {"split": "train", "decoders": decoders | {"steps": {"view": {"image": skip()}}}}

    folder = root / "kinds/1.0.0"
    check_same(folder, arguments)
    check_same(folder, lambda lib: {"decoders": {"steps": lib.decode.SkipDecoding()}})
    check_same(folder, lambda lib: {"decoders": lib.decode.PartialDecoding({"text": True, "objects": {"box"}})})
    check_same(folder, lambda _: {"as_supervised": True})
    with pytest.raises(ValueError, match=r"no features \['image'\]"):
        tfds.load("kinds", data_dir=root, decoders={"image": tfds.decode.SkipDecoding()})


SPLITS = [
    "train",
    "all",
    "train[:10%]",
    "train[-33%:]",
    "train[12.5%:50%]+test",
    "train[5:400]",
    "train[:-7]",
    "train[3shard]",
    "train[2shard:4shard]",
    "train[-2shard:]",
    "test[:1]+test[:2]",
    "train[1_0:2_0]",
]


@pytest.mark.parametrize(
    "arguments",
    [
        lambda _: {},
        lambda _: {"split": SPLITS},
        lambda lib: {"split": lib.even_splits("train[:50%]+test", 4)},
        lambda lib: {"split": lib.split_for_jax_process("test", process_index=1, process_count=4, drop_remainder=True)},
        lambda lib: {"split": lib.core.ReadInstruction("train", 5, 20, "%", "pct1_dropremainder") + "test"},
        lambda lib: {"split": lib.Split.TEST, "batch_size": 8, "as_supervised": True},
        lambda _: {"split": "test", "batch_size": -1},
        lambda lib: {"split": "train[30:90]", "read_config": lib.ReadConfig(add_tfds_id=True)},
        lambda lib: {"read_config": lib.ReadConfig(interleave_cycle_length=3, interleave_block_length=2)},
        lambda lib: {"read_config": lib.ReadConfig(input_context=tf.distribute.InputContext(3, 1))},
        lambda lib: {"read_config": lib.ReadConfig(experimental_interleave_sort_fn=lambda files: files[::-1])},
    ],
)
def test_splits_and_order(root, arguments):
    check_same(root / "numbers/small/2.0.0", arguments)


def ids(dataset):
    return [int(row["id"]) for row in dataset.as_numpy_iterator()]


def test_an_ordered_dataset_stays_so(root):
    assert ids(tfds.load("ordered", data_dir=root, split="train")) == list(range(60))
    with pytest.raises(ValueError, match="is ordered"):
        tfds.load("ordered", data_dir=root, shuffle_files=True)


def test_it_shuffles_divides_and_resumes(root):
    def load():
        config = tfds.ReadConfig(shuffle_seed=1)
        return tfds.load("numbers", data_dir=root, split="train[9:]", shuffle_files=True, read_config=config)

    dataset = load()
    one, two = ids(dataset), ids(dataset)
    assert one != two and sorted(one) == sorted(two) and len(set(one)) == 428
    for build in (load, lambda: load().global_shuffle(3)):
        whole = ids(build())
        assert sorted(whole) == sorted(one)
        first, second = build().as_numpy_iterator(), build().as_numpy_iterator()
        seen = [next(first) for _ in range(100)]
        second.restore(first.save())
        assert [row["id"] for row in seen + list(second)] == whole
    shares = [load().as_torch_dataset(rank=rank, world_size=3) for rank in range(3)]
    assert sorted(int(row["id"]) for share in shares for row in share) == sorted(one)


@pytest.mark.parametrize("wanted", [True, False])
def test_try_autocache(root, wanted):
    dataset = tfds.load("numbers", data_dir=root, split="train", read_config=tfds.ReadConfig(try_autocache=wanted))
    pictures = dataset.map(lambda row: tf.image.resize(tf.fill([9, 9, 1], row["id"]), [2, 2]))
    assert ("_auto_cache(" in pictures.explain()) == wanted


def test_names_find_the_config_and_the_newest_version(root, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(root))
    assert tfds.builder("numbers").info.full_name == "numbers/small/2.0.0"
    assert tfds.load("numbers/small:1.*.*", with_info=True)[1].version == "1.10.0"
    with pytest.raises(tfds.core.DatasetNotFoundError, match="has .*'2.0.0'.*tfds build numbers:3.0.0 --data_dir"):
        tfds.load("numbers:3.0.0")
    with pytest.raises(tfds.core.DatasetNotFoundError, match="downloads nothing.*tfds build mnist"):
        tfds.load("mnist")


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ("dev", "no split 'dev'"),
        ("test[:31]", "beyond the 30"),
        ("test[3]", "Cannot read"),
        ("test[5:5]", "no examples"),
    ],
)
def test_a_bad_split_is_named(root, split, cause):
    with pytest.raises(ValueError, match=cause):
        tfds.load("numbers", data_dir=root, split=split)


def test_damage_is_named(root, tmp_path):
    folder = shutil.copytree(root / "ordered/1.0.0", tmp_path / "copy")
    (folder / "ordered-train.tfrecord-00001-of-00003").write_bytes(b"")
    with pytest.raises(tf.errors.FailedPreconditionError, match="should have 60 elements, but has 40"):
        ids(tfds.builder_from_directory(folder).as_dataset("train"))
    (folder / "features.json").write_text("{")
    with pytest.raises(tf.errors.DataLossError, match="features.json is damaged"):
        tfds.builder_from_directory(folder)


def test_the_older_form_of_features(root, tmp_path):
    def entry(name, content):
        return {"type": f"tensorflow_datasets.core.features.{name}", "content": content}

    folder = shutil.copytree(root / "ordered/1.0.0", tmp_path / "copy")
    number = entry("feature.Tensor", {"shape": [], "dtype": "int64"})
    features = {"id": number, "row": entry("sequence_feature.Sequence", {"feature": number, "length": None})}
    (folder / "features.json").write_text(json.dumps(entry("features_dict.FeaturesDict", features)))
    check_same(folder, lambda _: {})


def test_audio_that_is_stored_as_a_file(tmp_path):
    samples, file = np.int16([-32768, -1, 0, 5, 32767]), io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    (tmp_path / "a.wav").write_bytes(file.getvalue())
    feature = F.Audio(file_format="wav", lazy_decode=True)
    prepare(tmp_path, "sounds", {"audio": feature}, {"train": [{"audio": tmp_path / "a.wav"}]})
    (row,) = tfds.as_numpy(tfds.load("sounds", data_dir=tmp_path, split="train"))
    assert row["audio"].tolist() == samples.tolist()


@pytest.mark.skipif(not BRIDGE.exists(), reason=f"the sample of robot episodes is not at {BRIDGE}")
def test_robot_episodes():
    folder = BRIDGE / "bridge_dataset/1.0.0"
    theirs, ours = check_same(folder, lambda _: {"split": "train[:20%]+val[-2:]"})
    assert specs(ours.element_spec) == specs(theirs.element_spec)
    check_same(folder, lambda lib: {"decoders": {"steps": lib.decode.SkipDecoding()}})


@pytest.mark.parametrize("spec", ["train", "train[20%:40%]", "train[-7:]+test[:9]", "train[1shard:]", "test[0:30]"])
def test_absolute_instructions(root, spec):
    def absolute(lib):
        splits = lib.builder_from_directory(root / "numbers/small/2.0.0").info.splits
        parts = lib.core.ReadInstruction.from_spec(spec).to_absolute(splits)
        return [(part.splitname, part.from_, part.to) for part in parts]

    assert absolute(tfds) == absolute(real)


def test_several_folders_are_one_dataset(root, tmp_path):
    folders = [str(tmp_path / name / "parts/1.0.0") for name in "zam"]
    for k, name in enumerate("zam"):
        splits = {split: [{"id": 100 * k + i} for i in range(20 + k)] for split in ["train", "test"][: k + 1]}
        prepare(tmp_path / name, "parts", {"id": np.int64}, splits, shards=2)
    ours, theirs = tfds.builder_from_directories(folders), real.builder_from_directories(folders)
    assert (str(ours.data_path), ours.info.dataset_size) == (str(theirs.data_path), theirs.info.dataset_size)
    for split in "train", "test", "train[15:50]", "train[50%:]+test[:3]":
        assert ids(ours.as_dataset(split)) == ids(theirs.as_dataset(split))
    with pytest.raises(ValueError, match="differ in their features"):
        tfds.builder_from_directories([folders[0], root / "ordered/1.0.0"])
    assert tfds.version.__version__ == real.version.__version__


def test_a_programs_own_class_chooses_the_folder(root, monkeypatch):
    monkeypatch.setattr(builders, "DEFINITIONS", {})
    monkeypatch.setattr(definitions, "DEFINITIONS", builders.DEFINITIONS)

    class Numbers(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.10.0")
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="small"), tfds.core.BuilderConfig(name="big", version="7.0.0"))

        def _split_generators(self, manager: tfds.download.DownloadManager):
            raise AssertionError

    for found in Numbers(data_dir=root), tfds.builder("numbers", data_dir=root):
        found.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir="absent"))
        assert (found.info.full_name, found.builder_config.name) == ("numbers/small/1.10.0", "small")
    assert tfds.builder("numbers:2.*.*", data_dir=root).info.version == "2.0.0"
    with pytest.raises(tfds.core.DatasetNotFoundError, match="numbers/big:7.0.0 is not prepared"):
        tfds.load("numbers/big", data_dir=root)
    again = tfds.download.DownloadConfig(download_mode=tfds.GenerateMode.FORCE_REDOWNLOAD)
    with pytest.raises(NotImplementedError, match="only reads"):
        tfds.load("numbers", data_dir=root, download_and_prepare_kwargs={"download_config": again})
    for name in "MyDataset", "COCO35l", "OKVQA", "Cifar10Corrupted", "RSVQAHighRes", "Scene_Parse2D":
        assert type(name, (Numbers,), {}).name == real.core.naming.camelcase_to_snakecase(name)
