#!/usr/bin/env python3
"""Measures the `imagenet` job on headrace and on other loaders, each in the form that its documentation recommends.

The job is to shuffle JPEG photos, crop each at random, resize it bilinearly to 224 x 224, flip and normalize it, and
make float32 batches of 64. Every loader reads the photos as files, from the page cache, and may use every core.
"""

from __future__ import annotations

import itertools
import math
import os
import random
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import (
    Figures,
    Sample,
    argument_parser,
    check_same_job,
    measure,
    measure_in_child,
    report_to_parent,
    summarize,
)
from tables import publish

CORES = len(os.sched_getaffinity(0))
BATCH = 64
SIDE = 224
AREA = (0.08, 1.0)
ASPECT = (3 / 4, 4 / 3)
MEAN = [123.675, 116.28, 103.53]
STDDEV = [58.395, 57.12, 57.375]
# An epoch has at least this many examples, so that its start and end do not count.
EPOCH = 100_000


def random_box(height: int, width: int) -> tuple[int, int, int, int]:
    """Top, left, height and width, for the loaders that have no random crop."""
    for _ in range(10):
        area, aspect = height * width * random.uniform(*AREA), random.uniform(*ASPECT)
        h, w = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if h <= height and w <= width:
            return random.randint(0, height - h), random.randint(0, width - w), h, w
    return 0, 0, height, width


def normalizer() -> Any:
    """A function from bytes to normalized floats. NumPy is slow to broadcast three numbers, so it takes whole rows."""
    import numpy as np

    mean, scale = np.float32(MEAN * SIDE), 1 / np.float32(STDDEV * SIDE)

    def normalize(images: Any) -> Any:
        rows = images.reshape(-1, 3 * SIDE).astype(np.float32)
        rows -= mean
        rows *= scale
        return rows.reshape(images.shape)

    return normalize


def on_headrace(files: list[str]) -> Iterator[Any]:
    from workloads import random_crop_of_jpeg

    import headrace as tf

    def prepare(file: Any) -> Any:
        image = random_crop_of_jpeg(tf, tf.io.read_file(file), tuned=False)
        return (tf.image.random_flip_left_right(tf.image.resize(image, [SIDE, SIDE])) - MEAN) / STDDEV

    ds = tf.data.Dataset.from_tensor_slices(files).shuffle(len(files)).repeat()
    return ds.map(prepare, tf.data.AUTOTUNE).batch(BATCH).prefetch(tf.data.AUTOTUNE).as_numpy_iterator()


def on_torch(files: list[str]) -> Iterator[Any]:
    """torchvision's v2 transforms on uint8 tensors, in a worker process for each core."""
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    transform = v2.Compose(
        [
            v2.RandomResizedCrop(SIDE, AREA, ASPECT, antialias=False),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32),
            v2.Normalize(MEAN, STDDEV, inplace=True),
        ]
    )

    class Photos(torch.utils.data.Dataset):
        def __len__(self) -> int:
            return len(files)

        def __getitem__(self, index: int) -> Any:
            return transform(decode_image(files[index], "RGB"))

    loader = torch.utils.data.DataLoader(
        Photos(), BATCH, shuffle=True, num_workers=CORES, drop_last=True, persistent_workers=True
    )
    while True:
        for batch in loader:
            yield batch.permute(0, 2, 3, 1)  # A view.


def on_grain(files: list[str]) -> Iterator[Any]:
    """OpenCV, as in Grain's ImageNet tutorial. It releases the GIL, so threads are faster than processes."""
    import cv2
    import grain

    cv2.setNumThreads(1)
    normalize = normalizer()

    def prepare(file: str) -> Any:
        image = cv2.imread(file, cv2.IMREAD_COLOR_RGB)
        top, left, height, width = random_box(*image.shape[:2])
        image = cv2.resize(image[top : top + height, left : left + width], (SIDE, SIDE))
        return normalize(cv2.flip(image, 1) if random.random() < 0.5 else image)

    ds = grain.MapDataset.source(files).shuffle(seed=1).repeat().map(prepare).batch(BATCH)
    return iter(ds.to_iter_dataset(grain.ReadOptions(num_threads=CORES, prefetch_buffer_size=2 * CORES)))


def on_spdl(files: list[str]) -> Iterator[Any]:
    """A pipeline of threads, with FFmpeg's decoder and filters."""
    import spdl.io
    from spdl.pipeline import PipelineBuilder

    normalize = normalizer()

    def decode(file: str) -> Any:
        packets = spdl.io.demux_image(file)
        top, left, height, width = random_box(packets.height, packets.width)
        flip = "hflip," if random.random() < 0.5 else ""
        filters = f"crop={width}:{height}:{left}:{top},scale={SIDE}:{SIDE}:flags=bilinear,{flip}format=pix_fmts=rgb24"
        return spdl.io.decode_packets(packets, filter_desc=filters)

    def collate(frames: list[Any]) -> Any:
        return normalize(spdl.io.to_numpy(spdl.io.convert_frames(frames)))

    decode(files[0])  # SPDL loads its libraries on first use, and aborts if two threads do so at once.
    source = itertools.chain.from_iterable(random.sample(files, len(files)) for _ in itertools.count())
    builder = PipelineBuilder().add_source(source).pipe(decode, concurrency=2 * CORES).aggregate(BATCH)
    pipeline = builder.pipe(collate).add_sink(2).build(num_threads=CORES, max_failures=0)
    with pipeline.auto_stop():
        yield from pipeline


def on_mlx(files: list[str]) -> Iterator[Any]:
    """The pipeline of MLX Data's own benchmark."""
    import mlx.data

    samples = mlx.data.buffer_from_vector([{"image": file.encode()} for file in files])
    stream = samples.shuffle().to_stream().repeat(-1).load_image("image")
    stream = stream.image_random_area_crop("image", AREA, ASPECT).image_resize("image", SIDE, SIDE)
    stream = stream.image_random_h_flip("image", 0.5).batch(BATCH).key_transform("image", normalizer())
    return (batch["image"] for batch in stream.prefetch(CORES, CORES))


def on_dali(files: list[str]) -> Iterator[Any]:
    """The CPU form of DALI's ResNet-50 example, which decodes only the crop."""
    import numpy as np
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=BATCH, num_threads=CORES, device_id=None)
    def photos() -> Any:
        encoded, _ = fn.readers.file(files=files, random_shuffle=True)
        images = fn.decoders.image_random_crop(
            encoded, device="cpu", random_area=AREA, random_aspect_ratio=ASPECT, num_attempts=10
        )
        images = fn.resize(images, size=[SIDE, SIDE], interp_type=types.INTERP_LINEAR, antialias=False)
        return fn.crop_mirror_normalize(
            images, mean=MEAN, std=STDDEV, mirror=fn.random.coin_flip(), output_layout="HWC"
        )

    pipeline = photos()
    pipeline.build()
    while True:
        yield np.asarray(pipeline.run()[0].as_tensor())  # Not copied.


LOADERS = {"DataLoader": on_torch, "Grain": on_grain, "SPDL": on_spdl, "MLX Data": on_mlx, "DALI": on_dali}


def start(loader: str, sources: Path) -> Iterator[Any]:
    files = sorted(map(str, (sources / "photos").glob("*.jpg")))
    return LOADERS.get(loader, on_headrace)(files * math.ceil(EPOCH / len(files)))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(LOADERS)} (default: all)")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has these loaders")
    args = parser.parse_args()
    if args.child:
        report_to_parent(measure(lambda: start(args.child["loader"], args.sources), args))
    if unknown := set(args.names) - set(LOADERS):
        parser.error(f"there is no loader {', '.join(sorted(unknown))}")
    if not any((args.sources / "photos").glob("*.jpg")):
        parser.error(f"{args.sources} has no photos/*.jpg")

    pythons = {"headrace": sys.executable} | dict.fromkeys(args.names or LOADERS, args.peer_python)
    runs: dict[str, list[Sample]] = {loader: [] for loader in pythons}
    for _ in range(args.rounds):
        for loader, python in pythons.items():
            runs[loader].append(measure_in_child(python, {"loader": loader}))
    figures = Figures(args.json)
    for loader, result in summarize("imagenet", runs).items():
        check_same_job(loader, runs["headrace"][0], runs[loader][0])
        pairs = zip(runs["headrace"], runs[loader])
        result["ratio"] = statistics.median(ours.examples_per_s / theirs.examples_per_s for ours, theirs in pairs)
        figures.add("loaders", loader, result)
    publish(figures.sections, args.page)


if __name__ == "__main__":
    main()
