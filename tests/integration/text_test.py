"""text.Tokenizer against its libraries, and SentencepieceTokenizer against TensorFlow Text, on small vocabularies."""

import functools
import gc
import io
import itertools
import json
import pickle
import random
import subprocess
import sys

import huggingface_hub.constants
import numpy as np
import pytest
import sentencepiece
import tokenizers
from store_servers import Answer, ModelHub

import headrace as tf

_RNG = random.Random(0)
_WORDS = ["".join(_RNG.choices("abcdeilmnost", k=_RNG.randint(1, 6))) for _ in range(200)]
CORPUS = [" ".join(_RNG.choices(_WORDS, k=_RNG.choice([1, 5, 90]))) for _ in range(300)]
TEXTS = ["", " ", "  two  spaces\n\ttab ", "naïve ﬁ 東京 🙂", "a\0b", "<|end|> it", *CORPUS]
CHAT = "<|start|>{role}\n{content}<|end|>\n"


def added(id_, content):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": id_, "content": content, "special": True, **flags}


def byte_pairs(**changes):
    """A tokenizer.json like GPT-2's. `changes` replace its parts."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    merges = [("Ġ", "a"), ("Ġ", "t"), ("i", "t"), ("e", "s"), ("Ġa", "s"), ("Ċ", "Ċ")]
    tokens = [*map(chr, [*visible, *range(256, 324)]), *map("".join, merges)]
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    start, first = {"SpecialToken": {"id": "<|start|>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    model = {"type": "BPE", "vocab": dict(zip(tokens, itertools.count())), "merges": list(map(" ".join, merges))}
    return {
        "version": "1.0",
        "added_tokens": [added(262, "<|start|>"), added(263, "<|end|>")],
        "pre_tokenizer": level,
        "decoder": level,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, first],
            "pair": [start, first, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<|start|>": {"id": "<|start|>", "ids": [262], "tokens": ["<|start|>"]}},
        },
        "model": model | changes.pop("model", {}),
        **changes,
    }


@functools.cache
def trained(model_type="unigram", **options):
    model = io.BytesIO()
    size = 320 if options.get("byte_fallback") else 60
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type=model_type,
        vocab_size=size,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def write(path, contents):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    return path


def reference(description):
    library = tokenizers.Tokenizer.from_str(json.dumps(description))
    return library.compile() if hasattr(library, "compile") else library


def values(dataset):
    return [each.tolist() for each in dataset.as_numpy_iterator()]


@pytest.fixture
def tokenizer(tmp_path):
    return tf.text.Tokenizer(write(tmp_path / "tokenizer.json", byte_pairs()))


@pytest.fixture(params=["tokenizers", "unigram", "bpe"])
def pair(request, tmp_path):
    """Ours, with the library's functions to encode and to decode. No file's name tells its kind."""
    if request.param == "tokenizers":
        library = reference(byte_pairs())
        ours = tf.text.Tokenizer(write(tmp_path / "file", byte_pairs()))
        return ours, lambda text: list(library.encode(text, add_special_tokens=False).ids), library.decode
    model = trained(request.param, byte_fallback=request.param == "bpe")
    library = sentencepiece.SentencePieceProcessor(model_proto=model)
    return tf.text.Tokenizer(write(tmp_path / "file", model)), library.encode, library.decode


def test_ids_and_texts_are_the_librarys_however_they_are_computed(pair):
    ours, encode, decode = pair
    ids = list(map(encode, TEXTS))
    texts = [(decode(row) if row else "").encode() for row in ids]
    assert ours.tokenize(TEXTS).to_list() == ids
    assert ours.detokenize(tf.ragged.constant(ids)).numpy().tolist() == texts
    for vectorizes in True, False:
        options = tf.data.Options()
        options.experimental_optimization.apply_default_optimizations = vectorizes
        source = tf.data.Dataset.from_tensor_slices(TEXTS).with_options(options)
        assert ("vectorized" in str(source.map(ours.tokenize).explain()).lower()) == vectorizes
        assert values(source.map(ours.tokenize)) == ids
        assert [row for batch in source.batch(7).map(ours.tokenize) for row in batch.to_list()] == ids
        assert list(source.map(lambda text: ours.detokenize(ours.tokenize(text))).as_numpy_iterator()) == texts
        twos = source.batch(2, drop_remainder=True).map(lambda two: ours.tokenize(two).merge_dims(0, 1))
        assert values(twos) == [a + b for a, b in zip(ids[::2], ids[1::2])]


def test_any_shape_of_strings_gains_a_dimension(pair):
    ours, encode, decode = pair
    a, b = map(encode, CORPUS[:2])
    assert ours.tokenize(CORPUS[0]).dtype == tf.int32
    assert ours.tokenize([CORPUS[:2]] * 2).to_list() == [[a, b]] * 2
    nested = ours.tokenize(tf.ragged.constant([CORPUS[:2], [], CORPUS[:1]]))
    assert nested.to_list() == [[a, b], [], [a]]
    assert ours.detokenize(nested).to_list() == [[decode(a).encode(), decode(b).encode()], [], [decode(a).encode()]]
    assert ours.detokenize(np.array([a, a], np.uint16)).numpy().tolist() == [decode(a).encode()] * 2
    assert ours.tokenize(tf.constant([], tf.string)).to_list() == []


def test_an_unknown_id_is_an_error(pair):
    for id_ in -1, pair[0].vocab_size:
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"The id {id_} is not among"):
            pair[0].detokenize([5, id_])


def test_special_tokens_come_only_when_asked_for(tokenizer, tmp_path):
    plain = tokenizer.tokenize("it").numpy().tolist()
    marked = tokenizer.tokenize("it", add_special_tokens=True)
    assert marked.numpy().tolist() == [tokenizer.token_to_id("<|start|>"), *plain]
    assert (tokenizer.detokenize(marked), tokenizer.detokenize(marked, False)) == ("it", "<|start|>it")
    assert tokenizer.vocab_size == 264
    with pytest.raises(KeyError, match="<eos>"):
        tokenizer.token_to_id("<eos>")
    with pytest.raises(ValueError, match="which special tokens"):
        tf.text.Tokenizer(write(tmp_path / "a.model", trained())).tokenize("it", add_special_tokens=True)


def test_a_files_padding_and_truncation_do_not_apply(tokenizer, tmp_path):
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "!"}
    truncation = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    other = tf.text.Tokenizer(write(tmp_path / "other.json", byte_pairs(padding=padding, truncation=truncation)))
    assert other.tokenize(TEXTS).to_list() == tokenizer.tokenize(TEXTS).to_list()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "no SentencePiece model"),
        (b"[PAD]\n[UNK]\n", "no SentencePiece model"),
        (b'{"version": "1.0", "model"', "cannot read it"),
        ({"model_max_length": 512}, "cannot read it"),
        (byte_pairs(model={"dropout": 0.1}), "dropout"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named(contents, cause, tmp_path):
    with pytest.raises(ValueError, match=f"bad_file cannot serve as a tokenizer: .*{cause}"):
        tf.text.Tokenizer(write(tmp_path / "bad_file", contents))


def test_a_malformed_text_costs_only_itself(tokenizer, tmp_path):
    lines = [text.encode() for text in CORPUS]
    path = write(tmp_path / "part7.txt", b"\n".join([*lines[:150], b"caf\xe9", *lines[150:]]))
    tokens = tf.data.TextLineDataset(str(path)).map(tokenizer.tokenize)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not UTF-8 at byte 3") as raised:
        values(tokens)
    assert "part7.txt" in str(raised.value)
    assert values(tokens.ignore_errors()) == tokenizer.tokenize(CORPUS).to_list()


def test_a_checkpoint_knows_the_vocabulary_by_content(tokenizer, tmp_path):
    def tokens(chosen):
        return tf.data.Dataset.from_tensor_slices(TEXTS).shuffle(50, seed=1).map(chosen.tokenize).as_numpy_iterator()

    first = tokens(tokenizer)
    list(itertools.islice(first, 77))
    state = first.save()
    second = tokens(tf.text.Tokenizer(write(tmp_path / "copy", byte_pairs())))
    second.restore(state)
    assert [each.tolist() for each in second] == [each.tolist() for each in first]
    other = tf.text.Tokenizer(write(tmp_path / "tokenizer.json", byte_pairs(model={"merges": []})))
    with pytest.raises(tf.errors.OpError, match="tokenizer's vocabulary"):
        tokens(other).restore(state)


def test_ranks_share_the_tokens(tokenizer):
    tokens = tf.data.Dataset.from_tensor_slices(TEXTS).map(tokenizer.tokenize)
    assert sorted(row for rank in range(3) for row in values(tokens.for_rank(rank, 3))) == sorted(values(tokens))


def test_tokens_are_reduced_saved_and_exported(tokenizer, tmp_path):
    tokens = tf.data.Dataset.from_tensor_slices(TEXTS).map(tokenizer.tokenize)
    expected = tokenizer.tokenize(TEXTS)
    assert tokens.ragged_batch(len(TEXTS)).prefetch(1).get_single_element().to_list() == expected.to_list()
    assert tokens.reduce(0, lambda count, ids: count + tf.size(ids)) == tf.size(expected)
    tokens.save(str(tmp_path / "saved"))
    stored = tf.data.experimental.from_graph_def(tf.data.experimental.to_graph_def(tokens))
    for copy in tf.data.Dataset.load(str(tmp_path / "saved")), tokens.cache(str(tmp_path / "cache")), stored:
        assert values(copy) == expected.to_list()


def test_a_dataset_outlives_its_tokenizer(tmp_path):
    cycle = [tf.text.Tokenizer(write(tmp_path / "file", byte_pairs()))]
    cycle.append(cycle)
    expected = cycle[0].tokenize(TEXTS).to_list()
    tokens = tf.data.Dataset.from_tensor_slices(TEXTS).map(cycle[0].tokenize)
    del cycle
    gc.collect()
    assert values(tokens) == expected


def test_pickles_need_no_file_and_a_running_pipeline_lets_its_process_fork_and_end(tokenizer, tmp_path):
    tokens = tf.data.Dataset.from_tensor_slices(TEXTS).map(tokenizer.tokenize)
    pickled = pickle.dumps((tokens, tokenizer, TEXTS))
    (tmp_path / "tokenizer.json").unlink()
    script = """if True:
        import os, pickle, sys
        tokens, tokenizer, texts = pickle.load(sys.stdin.buffer)
        running = iter(tokens.repeat().prefetch(10_000))
        next(running)
        child = os.fork()
        same = [each.tolist() for each in tokens.as_numpy_iterator()] == tokenizer.tokenize(texts).to_list()
        if not child:
            os._exit(not same)
        print(same, os.waitpid(child, 0)[1])
    """
    done = subprocess.run([sys.executable, "-c", script], input=pickled, stdout=subprocess.PIPE, timeout=300)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, b"True 0")


@pytest.mark.skipif(not hasattr(tokenizers, "get_max_threads"), reason="Before version 1 there is no such limit")
def test_the_librarys_own_threads_stay_out_of_it(tmp_path):
    script = """if True:
        import os, sys, tokenizers, headrace as tf
        tokenizers.set_max_threads(3)
        tokenizer, before = tf.text.Tokenizer(sys.argv[1]), os.listdir("/proc/self/task")
        tokenizer.tokenize(["a long text " * 20_000] * 4)
        print(os.listdir("/proc/self/task") == before, tokenizers.get_max_threads())
    """
    path = write(tmp_path / "file", byte_pairs())
    assert subprocess.check_output([sys.executable, "-c", script, path], timeout=300) == b"True 3\n"


def plain_chat(tokenizer, messages, templates, train_on, start_ids, end_ids):
    tokens, mask = list(start_ids), [False] * len(start_ids)
    for message in messages:
        head, tail = templates[message["role"]].replace("{role}", message["role"]).split("{content}")
        before, ids = tokenizer.tokenize([head, head + message["content"] + tail]).to_list()
        learns = message["role"] in train_on
        ids += end_ids * learns
        shared = len(list(itertools.takewhile(lambda both: both[0] == both[1], zip(before, ids))))
        tokens += ids
        mask += [learns and index >= shared for index in range(len(ids))]
    return {"tokens": tokens, "loss_mask": mask}


@pytest.mark.parametrize("seed", range(4))
def test_chats_are_built_message_by_message(pair, seed):
    rng, roles = random.Random(seed), ["system", "user", "assistant"]
    templates = {"system": "{content}\n", "user": "{role} said {content} ", "assistant": "{role}, {role}: {content}."}
    template, templates = (templates, templates) if seed % 2 else (CHAT, dict.fromkeys(roles, CHAT))
    options = rng.sample(roles, rng.randint(1, 2)), [1] * (seed // 2), [2, 3] * (seed in (1, 2))
    chats = [
        [{"role": rng.choice(roles), "content": rng.choice(TEXTS[:12])} for _ in range(count)] for count in (3, 0, 1, 5)
    ]
    expected = [plain_chat(pair[0], chat, templates, *options) for chat in chats]
    tokenize = functools.partial(pair[0].tokenize_chat, template=template)
    tokenize.keywords.update(zip(["train_on", "start_ids", "end_ids"], options))
    assert [{key: value.numpy().tolist() for key, value in tokenize(chat).items()} for chat in chats] == expected
    columns = {key: tf.ragged.constant([[each[key] for each in chat] for chat in chats]) for key in ("role", "content")}
    singly = tf.data.Dataset.from_tensor_slices((columns,)).map(lambda chat: tokenize(chat)).as_numpy_iterator()
    assert [{key: value.tolist() for key, value in each.items()} for each in singly] == expected
    assert {key: value.to_list() for key, value in tokenize(columns).items()} == {
        key: [each[key] for each in expected] for key in expected[0]
    }


def test_the_loss_covers_the_answers_and_their_ends(tokenizer):
    messages = {"role": ["user", "assistant", "user", "assistant"], "content": ["Hi", "Hello", "And?", "as it is"]}
    chat = tokenizer.tokenize_chat(messages, CHAT)
    assert tokenizer.detokenize(chat["tokens"][chat["loss_mask"]], False) == "Hello<|end|>\nas it is<|end|>\n"
    # The space before the content is part of the token " as".
    chat = tokenizer.tokenize_chat(messages, {"user": "Q: {content}\n", "assistant": "A: {content}\n"})
    assert tokenizer.detokenize(chat["tokens"][chat["loss_mask"]]) == "Hello\n as it is\n"
    with pytest.raises(tf.errors.InvalidArgumentError, match="no entry for the roles.*user"):
        tokenizer.tokenize_chat(messages, {"assistant": CHAT})
    with pytest.raises(ValueError, match="train_on has the roles"):
        tokenizer.tokenize_chat(messages, {"user": CHAT})
    with pytest.raises(ValueError, match="needs one {content}"):
        tokenizer.tokenize_chat(messages, "{role}: {text}")
    with pytest.raises(tf.errors.InvalidArgumentError, match="a role and a content"):
        tokenizer.tokenize_chat(messages | {"content": ["Hi"]}, CHAT)


def test_a_folder_is_searched(tmp_path):
    with pytest.raises(FileNotFoundError, match="has none of tokenizer.json"):
        tf.text.Tokenizer(tmp_path)
    write(tmp_path / "spiece.model", trained())
    assert tf.text.Tokenizer(tmp_path).vocab_size == 60
    write(tmp_path / "tokenizer.json", byte_pairs())
    assert tf.text.Tokenizer(tmp_path).vocab_size == 264
    with pytest.raises(ValueError, match="revision is for a name on the Hub"):
        tf.text.Tokenizer(tmp_path, revision="main")


def test_a_name_on_the_hub_is_downloaded_once(monkeypatch, tmp_path):
    hub, constants = ModelHub(), huggingface_hub.constants
    address = hub.endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    settings = {"ENDPOINT": hub.endpoint, "HUGGINGFACE_CO_URL_TEMPLATE": address, "HF_HUB_CACHE": str(tmp_path)}
    for name, value in (settings | {"HF_HUB_OFFLINE": False}).items():
        monkeypatch.setattr(constants, name, value)
    hub.put("team/model/main/tokenizer.json", json.dumps(byte_pairs()).encode())
    hub.put("team/model/old/spiece.model", trained())

    def sizes():
        return [tf.text.Tokenizer("team/model", revision).vocab_size for revision in (None, "old")]

    assert sizes() == sizes() == [264, 60]
    assert sum(request.method == "GET" and "/resolve/" in request.path for request in hub.requests) == 2
    with pytest.raises(FileNotFoundError, match="team/model has none of"):
        tf.text.Tokenizer("team/model", "empty")
    hub.reset()
    with pytest.raises(tf.errors.NotFoundError, match="models/mistyped.json"):
        tf.text.Tokenizer("models/mistyped.json")
    assert not hub.requests

    hub.fault = lambda request: Answer(403)
    with pytest.raises(OSError, match="team/private is not in the Hub's cache.*403"):
        tf.text.Tokenizer("team/private")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert sizes() == [264, 60]


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_sentencepiece_tokenizer_is_tensorflow_texts(model_type):
    theirs = pytest.importorskip("tensorflow_text")
    model = trained(model_type, byte_fallback=model_type == "bpe")

    def results(text, out_type, **options):
        tokenizer = text.SentencepieceTokenizer(model, out_type, **options)
        found = [tokenizer.vocab_size(), tokenizer.id_to_string([[0, 1], [5, 9]]), tokenizer.string_to_id(["a", "?!"])]
        for strings in TEXTS[3], TEXTS[:20], [TEXTS[:3], TEXTS[3:6]]:
            tokens = tokenizer.tokenize(strings)
            found += [tokens, tokenizer.detokenize(tokens), *tokenizer.tokenize_with_offsets(strings)]
        return [
            (each.dtype.name, each.to_list() if hasattr(each, "to_list") else np.array(each.numpy(), object).tolist())
            for each in found
        ]

    for out_type, *flags in itertools.product(["int32", "string"], *[[False, True]] * 3):
        options = dict(zip(["add_bos", "add_eos", "reverse"], flags))
        assert results(tf.text, out_type, **options) == results(theirs, out_type, **options), (out_type, options)


def test_fast_sentencepiece_tokenizer_is_tensorflow_texts():
    def results(text):
        tokenizer = text.FastSentencepieceTokenizer(trained(), add_eos=True)
        ids = tokenizer.tokenize(TEXTS)
        texts = tokenizer.detokenize(ids[6:]).numpy().tolist()
        return ids.to_list(), ids.row_splits.dtype.name, texts, tokenizer.vocab_size()

    assert results(tf.text) == results(pytest.importorskip("tensorflow_text"))


def test_sentencepiece_tokenizer_refuses_what_it_cannot_give():
    for model in trained("bpe"), trained(byte_fallback=True):
        with pytest.raises(ValueError, match="use SentencepieceTokenizer"):
            tf.text.FastSentencepieceTokenizer(model)
    for options in {"nbest_size": -1, "alpha": 0.1}, {"nbest_size": 5}, {"return_nbest": True}:
        with pytest.raises(ValueError, match="only the best segmentation"):
            tf.text.SentencepieceTokenizer(trained(), **options)
    with pytest.raises(tf.errors.InvalidArgumentError, match="add_bos is set, but the model has no such token"):
        tf.text.SentencepieceTokenizer(trained(bos_id=-1), add_bos=True).tokenize("a")
