"""An account of where a pipeline's time goes."""

from __future__ import annotations

import dataclasses
from typing import Any

from headrace import _core


@dataclasses.dataclass(frozen=True)
class StageReport:
    """One stage since the first request. Times are its own, for one of its elements."""

    name: str
    consumer: int  # Its index in the report's stages, or -1.
    asynchronous: bool
    runs_inline: bool
    elements: int
    elements_per_second: float
    cpu_nanos: float
    blocked_nanos: float
    gil_nanos: float
    cpu_share: float
    starved: float  # The share of time in which its buffer was waited on,
    stalled: float  # and in which it was full.
    mean_buffered_elements: float
    buffered_bytes: int
    parameters: dict[str, int]
    skipped_errors: int = 0  # Those that it has dropped, as ignore_errors does.
    # What it tells about its data, such as the "fill" of packed rows. A mixture has such figures for each source.
    figures: dict[str, float] = dataclasses.field(default_factory=dict)
    sources: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    title: str = ""  # Its `name=` if any, its method and function, and the file and line that made it.


@dataclasses.dataclass(frozen=True)
class OpReport:
    """One op of a function, or several that run as one."""

    title: str  # Their names, and the file and lines that made them.
    stage: int  # Its index in the report's stages.
    cpu_share: float  # Of the whole pipeline's CPU time.


def _stage(figures: dict[str, Any]) -> StageReport:
    whole = {name: round(figures[name]) for name in ("elements", "buffered_bytes", "skipped_errors")}
    parameters = {parameter["name"]: round(parameter["value"]) for parameter in figures["parameters"]}
    sources: dict[str, dict[str, float]] = {}
    for figure in figures["figures"]:
        sources.setdefault(figure["source"], {})[figure["name"]] = figure["value"]
    own = sources.pop("", {})
    return StageReport(**{**figures, **whole, "parameters": parameters, "figures": own, "sources": sources})


class Report:
    """What `iterator.report()` returns. Printing it gives a table; docs/autotune.md explains the figures."""

    def __init__(self, native: _core.Report) -> None:
        import json

        self._native = native
        figures = json.loads(self.to_json())
        self.seconds: float = figures["seconds"]
        self.elements: int = round(figures["elements"])
        self.elements_per_second: float = figures["elements_per_second"]
        self.stages = [_stage(stage) for stage in figures["stages"]]
        self.ops = [OpReport(**op) for op in figures["ops"]]  # The costliest first.
        self.bottleneck: str | None = figures["bottleneck"] or None
        self.limited_by: str | None = figures["limited_by"] or None
        self.attainable_per_second: float = figures["attainable_per_second"]
        self.consumer_waiting: float = figures["consumer_waiting"]
        self.peak_buffered_bytes: int = round(figures["peak_buffered_bytes"])
        self.peak_tensor_bytes: int = round(figures["peak_tensor_bytes"])  # Of the whole process.
        self.skipped_errors: int = sum(stage.skipped_errors for stage in self.stages)
        self.algorithm: str = figures["algorithm"]
        self.advice: list[str] = figures["advice"]

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self) -> str:
        """Tables of the stages and the costliest ops, then the bottleneck and the advice."""
        return self._native.format("text").decode()

    def to_json(self) -> str:
        """Every figure, with the tuned values over time."""
        return self._native.format("json").decode()

    def to_html(self) -> str:
        """A page that needs nothing else, with the pipeline drawn and the tuning over time."""
        return self._native.format("html").decode()

    def to_trace(self) -> str:
        """The threads' latest work and the tuned values, as JSON that Perfetto opens."""
        return self._native.format("trace").decode()

    def to_snapshot(self) -> bytes:
        """The performance model's state, on which `headrace tune` replays the solvers."""
        return self._native.format("snapshot")
