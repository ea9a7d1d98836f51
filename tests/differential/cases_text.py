"""TensorFlow Text. SentencePiece needs its library, so tests/integration/text_test.py compares that."""

import importlib

import numpy as np
from draw import Trial

_PARTS = (
    *("the", "The", "un", "want", "ed", "run", "ning", "s", "a", "x", "[unused1]", "[UNK]", "##", "1", "é", "e\u0301"),
    *(" ", " ", " ", "  ", "\t", "\n", "\r\n", "\x0b", "\x00", "\x85", "\xa0", "\u2028", "\u3000", "\u200b", "\xad"),
    *(",", "!", "$", "^", "—", "¿", "日", "本", "\U00020000", "か\u3099", "한", "\u1112\u1161", "🙂", "ß", "ẞ", "İ"),
    *("ﬁ", "Ⅷ", "ΟΔΟΣ", "\u0323\u0307", "\u0307\u0323", "Å", "㍿", "ǅ", "ᾳ"),
)
# TensorFlow Text's regex_split ends a text at a NUL, and its WhitespaceTokenizer cuts within a wide space's bytes.
_WITHOUT_NUL = [part for part in _PARTS if part != "\x00"]
_WITHOUT_WIDE_SPACES = [part for part in _PARTS if part.isascii() or not part.isspace()]
_VOCABULARY = [
    *("[UNK]", "the", "un", "##want", "##ed", "want", "run", "##ning", "##s", "a", "##a", "e", "##e", ",", "!"),
    *("日", "##本", "[unused1]", "ss", "é", "@@ed", "@@s", "x", "1"),
]


def _text(tf):
    return importlib.import_module("headrace.text" if tf.__name__ == "headrace" else "tensorflow_text")


def _strings(draw, shape, parts=_PARTS, most=9):
    texts = ["".join(draw.choices(parts, k=draw.randint(0, most))).encode() for _ in range(int(np.prod(shape)))]
    return np.array(texts, object).reshape(shape)


def _on_strings(draw, tf, function, note="", **keywords):
    """A trial on a scalar, a vector, a matrix or a ragged matrix."""
    shape = draw.choice([(), (1,), (4,), (2, 3), "ragged"])
    if shape != "ragged":
        return Trial(function, [_strings(draw, shape, **keywords)], note)
    strings = _strings(draw, (4,), **keywords)
    return Trial(lambda flat: function(tf.RaggedTensor.from_row_lengths(flat, [3, 0, 1])), [strings], note)


def _table(tf, draw):
    pairs = tf.lookup.KeyValueTensorInitializer(_VOCABULARY, np.arange(len(_VOCABULARY), dtype=np.int64))
    return tf.lookup.StaticVocabularyTable(pairs, 2) if draw.random() < 0.5 else tf.lookup.StaticHashTable(pairs, -1)


def _batch(draw, rows, rank):
    """The flat ids of a ragged batch, and its nested row lengths."""
    nested = []
    for level in range(rank - 1):
        nested.append([draw.randint(level, 6 // (rank - 1)) for _ in range(rows)])
        rows = sum(nested[-1])
    return np.array([draw.randint(0, 9) for _ in range(rows)], np.int64), nested


def _on_batches(draw, tf, function, count, rows, rank, note=""):
    flats, nested = zip(*(_batch(draw, rows, rank) for _ in range(count)))

    def run(*flats):
        lengths = ([tf.constant(each, tf.int64) for each in levels] for levels in nested)
        return function(list(map(tf.RaggedTensor.from_nested_row_lengths, flats, lengths)))

    return Trial(run, flats, f"{nested} {note}")


def case_fold_utf8(tf, draw):
    return _on_strings(draw, tf, _text(tf).case_fold_utf8)


def normalize_utf8(tf, draw):
    form = draw.choice(["NFC", "NFD", "NFKC", "NFKD", "nfkc"])
    return _on_strings(draw, tf, lambda text: _text(tf).normalize_utf8(text, form), form)


def malformed_text(tf, draw):
    text = _text(tf)
    parts = [b"A", b" ", b"\xff", b"\xc3", b"\xe2\x82", b"\xc3\x89", b"e\xcc\x81", b"\xed\xa0\x80", b"\xcc\x81"]
    strings = np.array([b"".join(draw.choices(parts, k=6)) for _ in range(3)], object)
    functions = text.case_fold_utf8, text.normalize_utf8, text.WhitespaceTokenizer().tokenize
    return Trial(lambda given: [function(given) for function in functions], [strings])


def regex_split(tf, draw):
    patterns = draw.choice([r"\s", r"\s+|[,!]", r"\p{Han}|a", "^.", r"(un)|\b(ed)"]), draw.choice(["", ",", r"\S+"])
    split = _text(tf).regex_split_with_offsets
    return _on_strings(draw, tf, lambda text: split(text, *patterns), str(patterns), parts=_WITHOUT_NUL)


def regex_splitter(tf, draw):
    return _on_strings(draw, tf, _text(tf).RegexSplitter(draw.choice([None, " "])).split, parts=_WITHOUT_NUL, most=30)


def whitespace_tokenizer(tf, draw):
    return _on_strings(draw, tf, _text(tf).WhitespaceTokenizer().tokenize_with_offsets, parts=_WITHOUT_WIDE_SPACES)


def _wordpiece_options(tf, draw):
    return {
        "suffix_indicator": draw.choice(["##", "##", "@@"]),
        "max_bytes_per_word": draw.choice([100, 100, 7]),
        "max_chars_per_token": draw.choice([None, None, 3]),
        "token_out_type": tf.as_dtype(draw.choice(["int64", "int32", "string"])),
        "unknown_token": draw.choice(["[UNK]", "[UNK]", None]),
        "split_unknown_characters": draw.random() < 0.4,
    }


def wordpiece_tokenizer(tf, draw):
    options = _wordpiece_options(tf, draw)
    tokenizer = _text(tf).WordpieceTokenizer(_table(tf, draw), **options)
    parts = "un", "want", "ed", "run", "ning", "s", "a", "日", "本", "é"
    return _on_strings(draw, tf, tokenizer.tokenize_with_offsets, str(options), parts=parts, most=3)


def wordpiece_detokenize(tf, draw):
    tokenizer = _text(tf).WordpieceTokenizer(_table(tf, draw))
    return _on_batches(draw, tf, lambda ids: tokenizer.detokenize(ids[0] * 3), 1, 3, draw.randint(2, 3))


def fast_wordpiece_tokenizer(tf, draw):
    options = {name: each for name, each in _wordpiece_options(tf, draw).items() if name.endswith(("word", "type"))}
    options |= {"no_pretokenization": draw.random() < 0.3, "support_detokenization": True}
    tokenizer = _text(tf).FastWordpieceTokenizer(_VOCABULARY, **options)
    if draw.random() < 0.2:
        return _on_batches(draw, tf, lambda ids: tokenizer.detokenize(ids[0]), 1, 3, 2)
    parts = [*_WITHOUT_NUL, *("un", "want", "ed", "run", "ning", "s", " ") * 5]
    return _on_strings(draw, tf, tokenizer.tokenize_with_offsets, str(options), parts=parts, most=5)


def bert_tokenizer(tf, draw):
    options = _wordpiece_options(tf, draw) | {
        "lower_case": (lowers := draw.random() < 0.5),
        "keep_whitespace": draw.random() < 0.3,
        "normalization_form": None if lowers else draw.choice([None, "NFKC", "NFD"]),
        "preserve_unused_token": draw.random() < 0.5,
    }
    tokenizer = _text(tf).BertTokenizer(_table(tf, draw), **options)
    if draw.random() < 0.5:
        return _on_strings(draw, tf, tokenizer.tokenize, str(options))
    return Trial(tokenizer.tokenize_with_offsets, [_strings(draw, draw.choice([(), (3,)]))], str(options))


def trimmers(tf, draw):
    name = draw.choice(["WaterfallTrimmer", "RoundRobinTrimmer", "ShrinkLongestTrimmer"])
    rank, axis = draw.choice([(2, -1), (2, -1), (2, 1), (3, -1), (3, 1)])
    # Beyond rank 2, TensorFlow Text's round robin is right only for a batch of one.
    rows = 1 if name == "RoundRobinTrimmer" and rank > 2 else 3
    budget = draw.randint(0, 9)
    if name == "WaterfallTrimmer" and rank == 2 and draw.random() < 0.5:
        budget = [draw.randint(0, 9) for _ in range(rows)]
    count = draw.randint(1 + (name == "ShrinkLongestTrimmer"), 3)  # There, it cannot be traced on one segment.
    method = getattr(getattr(_text(tf), name)(budget, axis), draw.choice(["trim", "generate_mask"]))
    return _on_batches(draw, tf, method, count, rows, rank, f"{name} {budget} {axis}")


def joining_segments(tf, draw):
    def run(segments):
        return _text(tf).combine_segments(segments, 101, 102), _text(tf).concatenate_segments(segments)

    return _on_batches(draw, tf, run, draw.randint(1, 3), 3, draw.randint(2, 3))


def pad_model_inputs(tf, draw):
    arguments = draw.randint(1, 7), draw.choice([0, -1])
    if draw.random() < 0.4:
        ids = np.arange(6, dtype=np.int32).reshape(draw.choice([(6,), (2, 3)]))
        return Trial(lambda given: _text(tf).pad_model_inputs(given, *arguments), [ids])
    return _on_batches(draw, tf, lambda ids: _text(tf).pad_model_inputs(ids[0], *arguments), 1, 3, draw.randint(2, 3))


def pad_along_dimension(tf, draw):
    left, right = (draw.choice([None, [7], [7, 8]]) for _ in range(2))
    if draw.random() < 0.5:
        axis = draw.choice([1, -2])
        left, right = (pad and [[each] * 2 for each in pad] for pad in (left, right))
        data = np.arange(12, dtype=np.int32).reshape(2, 3, 2)
        return Trial(lambda given: _text(tf).pad_along_dimension(given, axis, left, right), [data])
    rank = draw.randint(2, 3)
    return _on_batches(draw, tf, lambda ids: _text(tf).pad_along_dimension(ids[0], -1, left, right), 1, 3, rank)


def _selector(tf, draw):
    barred = draw.choice([None, [0], [1, 2, 3]])
    name = draw.choice(["FirstNItemSelector", "LastNItemSelector", "RandomItemSelector"])
    if name != "RandomItemSelector":
        return getattr(_text(tf), name)(draw.randint(0, 3), barred), f"{name} {barred}"
    limits = draw.randint(1, 4), draw.choice([0.15, 0.5, 1.0])
    return _text(tf).RandomItemSelector(*limits, barred, lambda numbers: numbers[::-1]), f"{limits} {barred}"


def item_selectors(tf, draw):
    selector, note = _selector(tf, draw)
    rank = draw.randint(2, 3)
    return _on_batches(draw, tf, lambda ids: selector.get_selection_mask(ids[0], 1), 1, 3, rank, note)


def mask_language_model(tf, draw):
    selector, note = _selector(tf, draw)
    chooser = _text(tf).MaskValuesChooser(10, 99, draw.choice([0.0, 1.0]), 0.0)
    rank = draw.randint(2, 3)
    return _on_batches(draw, tf, lambda ids: _text(tf).mask_language_model(ids[0], selector, chooser), 1, 3, rank, note)
