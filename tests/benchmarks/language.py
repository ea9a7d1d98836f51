"""Measures JSON Lines to packed batches of tokens, undivided and in 64 lanes, beside the tokenizer by itself.

    tools/test_integrations --python tests/benchmarks/language.py tokenizer.json corpus/*.jsonl.zst

The lines need the key "text". Each side makes one pass in a fresh process, so that no cache of words has seen the
text, and is timed from its first batch. The tokenizer by itself has the texts in memory, which makes it the limit.
"""

from __future__ import annotations

import argparse
import functools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import measuring

LENGTH, BATCH = 2048, 8


def tokenizer_alone(vocabulary: str, files: list[str]) -> Iterator[int]:
    import tokenizers
    import zstandard

    tokenizer = tokenizers.Tokenizer.from_file(vocabulary).compile()
    shards = [zstandard.decompress(Path(file).read_bytes()).splitlines() for file in files]
    texts = [[json.loads(line)["text"] for line in lines] for lines in shards]
    return (sum(map(len, tokenizer.encode_batch(some))) for some in texts)


def pipeline(vocabulary: str, files: list[str], lanes: int | None = None) -> Iterator[int]:
    import headrace as tf

    tokenizer = tf.text.Tokenizer(vocabulary)
    documents = tf.data.JsonLinesDataset(files, ["text"]).shuffle(256, seed=1)
    rows = documents.map(lambda row: tf.concat([tokenizer.tokenize(row["text"]), [0]], 0)).pack(LENGTH)
    share = rows.for_rank(0, 1, lanes) if lanes else rows
    return (batch["tokens"].size for batch in share.batch(BATCH).as_numpy_iterator())


SIDES: dict[str, Callable[[str, list[str]], Iterator[int]]] = {
    "tokenizer alone": tokenizer_alone,
    "headrace": pipeline,
    "headrace, 64 lanes": functools.partial(pipeline, lanes=64),
}


def measure(counts: Iterator[int]) -> list[float]:
    """Tokens for a second, and for a second of CPU time, and the peak in MiB."""
    next(counts)
    wall, cpu = time.perf_counter(), time.process_time()
    tokens = sum(counts)
    return [tokens / (time.perf_counter() - wall), tokens / (time.process_time() - cpu), measuring.peak_mib()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("vocabulary", help="a tokenizer.json")
    parser.add_argument("files", nargs="+", help="JSON Lines in zstd")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(SIDES[args.child](args.vocabulary, args.files))))
        return
    command = [sys.executable, __file__, args.vocabulary, *args.files, "--child"]
    rounds = [[json.loads(subprocess.check_output([*command, side])) for side in SIDES] for _ in range(args.rounds)]
    for i, side in enumerate(SIDES):
        rate, per_cpu, mib = map(statistics.median, zip(*(each[i] for each in rounds)))
        ratio = statistics.median(each[i][0] / each[0][0] for each in rounds)
        print(f"{side:20} {rate:13,.0f} tokens/s {ratio:5.2f} {per_cpu:13,.0f} for a CPU second {mib:5.0f} MiB")


if __name__ == "__main__":
    main()
