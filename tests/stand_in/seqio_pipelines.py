"""Pipelines of released seqio and t5, which know nothing of headrace.

Run with TensorFlow, tensorflow-text and both libraries installed, it writes seqio_values.json anew.
"""

import functools
import hashlib
import io
import json
import random
import string
import tempfile
from pathlib import Path

import numpy as np
import sentencepiece
import seqio
import tensorflow as tf
from t5.data import preprocessors

RECORDED = Path(__file__).with_name("seqio_values.json")
SHORT = {"inputs": 48, "targets": 24}


def _sentences(seed, count, most):
    rng = random.Random(seed)
    words = [a + b + c for a in "bdklms" for b in "aeiou" for c in ("", "n", "rt", "é")]
    return [" ".join(rng.choices(words, k=rng.randint(1, most))).capitalize() + "." for _ in range(count)]


def register(folder):
    """Writes small corpora and vocabularies, and registers the tasks and a mixture."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_sentences(0, 300, 20)),
        model_writer=model,
        model_type="bpe",
        vocab_size=90,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "num_threads": 1, "minloglevel": 2},
    )
    (folder / "spiece.model").write_bytes(model.getvalue())
    pieces = [start + letter for start in ("", "##") for letter in string.ascii_lowercase]
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", ".", "bart", *pieces]))
    for shard in range(3):
        pairs = zip(_sentences(10 + shard, 30, 8), _sentences(20 + shard, 30, 4))
        (folder / f"pairs-{shard}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
        with tf.io.TFRecordWriter(str(folder / f"documents-{shard}.tfrecord")) as writer:
            for text in _sentences(30 + shard, 40, 120):
                example = tf.train.Example()
                example.features.feature["text"].bytes_list.value.append(text.encode())
                writer.write(example.SerializeToString())

    vocabulary = seqio.SentencePieceVocabulary(str(folder / "spiece.model"), extra_ids=100)
    features = {"inputs": seqio.Feature(vocabulary, required=False), "targets": seqio.Feature(vocabulary)}
    tokenize, append_eos = seqio.preprocessors.tokenize, seqio.preprocessors.append_eos_after_trim
    pairs = seqio.TextLineDataSource({"train": str(folder / "pairs-*.tsv")}, num_input_examples={"train": 90})
    parse = functools.partial(preprocessors.parse_tsv, field_names=["inputs", "targets"])
    seqio.TaskRegistry.add("pairs", pairs, features, [parse, tokenize, append_eos])

    documents = seqio.TFExampleDataSource(
        {"train": str(folder / "documents-*.tfrecord")}, {"text": tf.io.FixedLenFeature([], tf.string)}
    )
    rekey = functools.partial(seqio.preprocessors.rekey, key_map={"inputs": None, "targets": "text"})
    for objective in preprocessors.span_corruption, preprocessors.iid_denoising, preprocessors.prefix_lm:
        seqio.TaskRegistry.add(objective.__name__, documents, features, [rekey, tokenize, objective, append_eos])
    seqio.MixtureRegistry.add("mixture", [("pairs", 1), ("span_corruption", 3)])
    return {
        "sentencepiece": vocabulary,
        "bytes": seqio.ByteVocabulary(),
        "wordpiece": seqio.BertWordPieceVocabulary(str(folder / "vocab.txt"), lower_case=True),
        "unigram": seqio.UnigramVocabulary(["Ban", "bart", "so."], split_on_space=True),
    }


def _task(name, **options):
    return seqio.get_mixture_or_task(name).get_dataset(SHORT, "train", **options).take(100)


def _converted(name, converter, lengths=SHORT, **options):
    return seqio.get_dataset(name, lengths, converter, "train", shuffle=True, seed=3, **options).take(40)


def _round_trip(vocabulary):
    """Not every vocabulary's decode_tf can be traced."""
    encoded = tf.data.Dataset.from_tensor_slices([*_sentences(1, 10, 9), "日本 ﬁ"]).map(vocabulary.encode_tf)
    return ({"ids": ids, "text": vocabulary.decode_tf(ids)} for ids in encoded)


PIPELINES = {
    "in order": lambda _: _task("pairs", shuffle=False),
    "shuffled epochs": lambda _: _task("pairs", shuffle=True, seed=1, num_epochs=2),
    "one shard": lambda _: _task("pairs", shuffle=True, seed=1, shard_info=seqio.ShardInfo(1, 2)),
    "span corruption": lambda _: _task("span_corruption", shuffle=True, seed=42),
    "span corruption in order": lambda _: _task("span_corruption", shuffle=False, seed=7, num_epochs=2),
    "iid denoising": lambda _: _task("iid_denoising", shuffle=True, seed=5),
    "prefix lm": lambda _: _task("prefix_lm", shuffle=True, seed=6),
    "mixture": lambda _: _task("mixture", shuffle=True, seed=2),
    "encoder-decoder, packed": lambda _: _converted("mixture", seqio.EncDecFeatureConverter(pack=True)),
    "encoder-decoder, batched": lambda _: _converted("pairs", seqio.EncDecFeatureConverter(pack=False), batch_size=4),
    "decoder, packed": lambda _: _converted("pairs", seqio.DecoderFeatureConverter(pack=True)),
    "language model, packed": lambda _: _converted("pairs", seqio.LMFeatureConverter(pack=True), {"targets": 32}),
    **{
        f"{name} vocabulary": lambda vocabularies, name=name: _round_trip(vocabularies[name])
        for name in ("sentencepiece", "bytes", "wordpiece", "unigram")
    },
}


def summary(dataset):
    """The number of elements, the first as text, and a digest of all with their dtypes."""

    def shown(tensor):
        return f"{tensor.dtype.name} {np.array(tensor.numpy(), object).tolist()!a}"

    elements = [{key: shown(value) for key, value in sorted(each.items())} for each in dataset]
    digest = hashlib.sha256(json.dumps(elements).encode()).hexdigest()[:16]
    return {"count": len(elements), "first": {key: text[:90] for key, text in elements[0].items()}, "digest": digest}


if __name__ == "__main__":
    assert tf.Tensor.__module__.startswith("tensorflow"), "The values must be TensorFlow's"
    with tempfile.TemporaryDirectory() as scratch:
        made = register(Path(scratch))
        values = {name: summary(make(made)) for name, make in PIPELINES.items()}
    RECORDED.write_text(json.dumps(values, indent=1) + "\n")
