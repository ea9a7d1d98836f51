"""Seeded random pipelines of int64 ids, for the property tests of orders and ranks."""

import itertools
import random

import numpy as np

import headrace as tf

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE


def ids(elements):
    return [int(number) for element in elements for number in np.ravel(element)]


def number(line):
    return tf.strings.to_number(line, tf.int64)


def fails_for_sevens(i):
    tf.debugging.assert_equal(i % 7 == 0, False)
    return i


class Maker:
    """Makes the same pipeline for the same seed, as each rank's copy of a script does.

    `loose` says whether the order so far may differ between copies or epochs. No stage that picks by position follows
    then, so the pipeline always has the same ids.
    """

    def __init__(self, seed, folder, *, fixed=False, unordered=True):
        self.draws, self.folder = random.Random(seed), folder
        self.fixed, self.unordered = fixed, unordered
        self.starts = itertools.count(0, 1000)
        self.loose = False
        self.stages = []

    def choose(self, *choices):
        choice = self.draws.choice(choices)
        self.stages.append(getattr(choice, "__name__", choice))
        return choice

    def dataset(self, depth=0):
        sources = [self.numbers, self.numbers, self.permuted, self.files, self.listed_files]
        compounds = [self.joined, self.mixed, self.nested, self.held] if depth < 2 else []
        dataset = self.choose(*sources, *compounds)(depth)
        for _ in range(self.draws.randrange(4)):
            stages = [self.mapped, self.filtered, self.shuffled, self.cached, self.reshaped, self.repeated]
            dataset = self.choose(*stages, *([] if self.loose else [self.selected]))(dataset)
        return dataset

    def numbers(self, _):
        start = next(self.starts)
        return Dataset.range(start, start + self.choose(0, 3, 24, 37, 64, 101))

    def permuted(self, depth):
        self.loose |= not self.fixed
        return self.numbers(depth).global_shuffle(self.seed(), reshuffle_each_iteration=not self.fixed)

    def seed(self):
        return self.choose(1, 2) if self.fixed else self.choose(None, 1)

    def paths(self):
        start, paths = next(self.starts), []
        for file in range(self.choose(1, 3, 5, 9)):
            paths.append(self.folder / f"{start}-{file}.txt")
            text = "".join(f"{start + 50 * file + i}\n" for i in range(self.draws.choice([0, 1, 7, 20])))
            if not paths[-1].exists():
                paths[-1].write_text(text)
        return list(map(str, paths))

    def files(self, _):
        return tf.data.TextLineDataset(self.paths()).map(number)

    def listed_files(self, _):
        self.loose |= not self.fixed
        names = Dataset.list_files(self.paths(), shuffle=not self.fixed, seed=self.seed())
        keep_order = self.fixed or not self.unordered or self.choose(True, False)
        lines = names.interleave(tf.data.TextLineDataset, 3, num_parallel_calls=AUTOTUNE, deterministic=keep_order)
        return lines.map(number)

    def joined(self, depth):
        return self.dataset(depth + 1).concatenate(self.dataset(depth + 1))

    def mixed(self, depth):
        parts = [self.dataset(depth + 1) for _ in range(2)]
        kind = self.choose("turns", "chance", "shares")
        if kind == "shares":
            size = self.draws.choice([None, lambda i: i % 5])
            return Dataset.mix(dict(zip("ab", parts)), {"a": 0.7, "b": 0.3}, size)
        if kind == "turns":
            return Dataset.choose_from_datasets(parts, Dataset.range(2).repeat(), stop_on_empty_dataset=False)
        seed = self.choose(1, 2) if self.fixed else self.seed()
        self.loose |= not self.fixed
        return Dataset.sample_from_datasets(parts, [0.7, 0.3], seed, rerandomize_each_iteration=not self.fixed)

    def nested(self, depth):
        return Dataset.from_tensor_slices([self.dataset(depth + 1) for _ in range(2)]).interleave(lambda part: part, 2)

    def held(self, depth):
        inner = self.dataset(depth + 1)
        return Dataset.range(self.choose(2, 40)).flat_map(lambda i: inner.map(lambda x: x + i * 100_000))

    def mapped(self, dataset):
        kind = self.choose("plain", "parallel", "unordered", "prefetch")
        if kind == "unordered" and self.unordered and not self.fixed:
            self.loose = True
            return dataset.map(lambda i: i + 0, num_parallel_calls=2, deterministic=False)
        if kind == "prefetch":
            return dataset.prefetch(2)
        return dataset.map(lambda i: i + 0, num_parallel_calls=None if kind == "plain" else AUTOTUNE)

    def filtered(self, dataset):
        if self.choose("filter", "errors") == "filter":
            return dataset.filter(lambda i: i % 4 != 1)
        return dataset.map(fails_for_sevens).ignore_errors()

    def shuffled(self, dataset):
        if self.fixed or self.choose("fixed", "anew", "anew") == "fixed":
            return dataset.shuffle(self.choose(5, 200), self.choose(1, 2), reshuffle_each_iteration=False)
        self.loose = True
        return dataset.shuffle(self.choose(5, 200), self.seed())

    def cached(self, dataset):
        return dataset.cache()

    def repeated(self, dataset):
        return dataset.repeat(self.choose(2, 3))

    def reshaped(self, dataset):
        kind = self.choose("enumerate", "zip", "zip", "batch", "window", "scan", "length", "pack")
        if kind == "pack":
            sequences = dataset.map(lambda i: tf.concat([[i], tf.fill([i % 4], np.int64(-1))], 0))
            rows = sequences.pack(6, self.choose("split", "first_fit", "best_fit"), padding_values=np.int64(-1))
            return rows.map(lambda row: row["tokens"]).unbatch().filter(lambda i: i >= 0)
        if kind == "enumerate":
            return dataset.enumerate().map(lambda _, i: i)
        if kind == "zip" and not self.loose:
            return Dataset.zip(dataset, dataset.map(lambda i: 2 * i)).map(lambda once, twice: twice - once)
        if kind == "batch":
            return dataset.batch(5).map(lambda rows: rows + 0).unbatch()
        if kind == "window":
            return dataset.window(3).flat_map(lambda window: window)
        if kind == "scan":
            return dataset.scan(np.int64(0), lambda total, i: (total + i, i))
        length = int(dataset.cardinality())
        return dataset.apply(tf.data.experimental.assert_cardinality(length)) if length >= 0 else dataset

    def selected(self, dataset):
        return self.choose(Dataset.take, Dataset.skip)(dataset, self.choose(2, 30))

    def steps(self, dataset, drop_remainder=False):
        """Batches, and what people put after them."""
        size = self.choose(4, 8)
        kind = self.choose("batch", "batch", "padded", "zipped", "buckets", "sizes")
        if kind == "sizes":
            return dataset.batch_by_size(lambda i: i % 5, 4 * size, max_wait=3)
        if kind == "buckets":
            return dataset.bucket_by_sequence_length(lambda i: i % 5, [2], [size, size], drop_remainder=drop_remainder)
        if kind == "zipped":
            batches = Dataset.zip(dataset, Dataset.counter()).batch(size, drop_remainder).map(lambda i, _: i)
        else:
            batches = (dataset.batch if kind == "batch" else dataset.padded_batch)(size, drop_remainder=drop_remainder)
        for _ in range(self.draws.randrange(3)):
            batches = self.choose(self.mapped, self.cached, self.repeated, self.shuffled)(batches)
        return batches
