#!/usr/bin/env python3
"""Prints, as Markdown, the figures that run.py and loaders.py have recorded in a JSON file."""

from __future__ import annotations

import argparse
import json
import re
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import chart

# The results of one mode, by workload or loader.
Section = dict[str, dict[str, Any]]


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(head) - 1))
    return "\n".join(lines)


def _rate(sample: dict[str, Any]) -> str:
    return f"{float(format(sample['examples_per_s'], '.3g')):,.0f}"


def _ratio(ratio: float) -> str:
    return f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}"


def _against_tf_data(results: Section) -> str:
    def row(name: str, result: dict[str, Any]) -> list[str]:
        plain, tuned, ours = result["tf.data"], result["tf.data tuned"], result["headrace"]
        memory = (min(plain["peak_mib"], tuned["peak_mib"]), ours["peak_mib"])
        rates = map(_rate, (plain, tuned, ours))
        return [
            f"`{name}`",
            *rates,
            _ratio(result["ratio"]),
            *(f"{m:,.0f}" for m in memory),
            f"{ours['first_batch_s']:.2f}",
        ]

    head = [
        "Workload",
        "tf.data plain",
        "tf.data tuned",
        "headrace",
        "Ratio",
        "tf.data, MiB",
        "headrace, MiB",
        "First batch, s",
    ]
    ratios = [result["ratio"] for result in results.values()]
    summary = (
        f"The median of the ratios is {_ratio(statistics.median(ratios))}, and the worst is {_ratio(min(ratios))}."
    )
    return f"{_table(head, (row(*item) for item in results.items()))}\n\n{summary}"


def _against_loaders(results: Section) -> str:
    rows = ([name, _rate(r), _ratio(r["ratio"]), f"{r['first_batch_s']:.2f}"] for name, r in results.items())
    return _table(["Loader", "Images a second", "headrace's ratio", "First batch, s"], rows)


def _contrast(results: Section) -> str:
    sides = [side for side in next(iter(results.values())) if side != "ratio"]
    rows = ([f"`{name}`", *(_rate(r[side]) for side in sides), f"{r['ratio']:.2f}"] for name, r in results.items())
    return _table(["Workload", *map(str.capitalize, sides), "Ratio"], rows)


def publish(figures: dict[str, Section], page: Path | None) -> None:
    """Prints the tables. In `page`, each replaces what stands between `<!-- MODE -->` and `<!-- end -->`, and the
    chart is drawn beside it."""
    writers = {"compare": _against_tf_data, "loaders": _against_loaders}
    tables = {mode: writers.get(mode, _contrast)(results) for mode, results in figures.items()}
    for mode, table in tables.items():
        print(f"\n{mode}:\n\n{table}")
    if page is None:
        return

    def replace(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->\n\n{tables[match[1]]}\n\n<!-- end -->" if match[1] in tables else match[0]

    page.write_text(re.sub(r"(?s)<!-- (\w+) -->.*?<!-- end -->", replace, page.read_text("utf-8")), "utf-8")
    if "compare" in figures:
        ratios = {name: result["ratio"] for name, result in figures["compare"].items()}
        page.with_suffix(".svg").write_text(
            chart.draw("Plain code on headrace, over the best form on tf.data", ratios), "utf-8"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("--page", type=Path, help="a Markdown page whose tables and chart are to be renewed")
    args = parser.parse_args()
    publish(json.loads(args.json.read_text()), args.page)
