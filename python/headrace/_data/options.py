"""The options of a pipeline. framework/proto/dataset_options.proto is their stored form."""

from __future__ import annotations

import enum
import operator
from typing import TYPE_CHECKING, Any, ClassVar, Self

from headrace import _core
from headrace._data.base import make
from headrace._framework import ops

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

SHARD_HINT = -1


class AutoShardPolicy(enum.IntEnum):
    """How `auto_shard` divides a pipeline among workers."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class AutotuneAlgorithm(enum.Enum):
    """How AUTOTUNE parameters are chosen."""

    DEFAULT = 0
    HILL_CLIMB = 1
    GRADIENT_DESCENT = 2
    MAX_PARALLELISM = 3
    STAGE_BASED = 4


class ExternalStatePolicy(enum.Enum):
    """What saving an iterator does about state outside the pipeline."""

    WARN = 0
    IGNORE = 1
    FAIL = 2


def _fits(value: Any, kind: type) -> bool:
    if kind is list:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, kind) or (kind is int and hasattr(value, "__index__"))


class _Group:
    """A set of options, each None until it is set."""

    # Each option's type, which may be another group.
    _KINDS: ClassVar[dict[str, type[Any]]] = {}
    # The names that differ in the stored form.
    _STORED: ClassVar[dict[str, str]] = {}
    # Older spellings, with the path to today's.
    _ALIASES: ClassVar[dict[str, str]] = {}
    _DEFAULTS: ClassVar[dict[str, Any]] = {}

    def __init__(self) -> None:
        object.__setattr__(self, "_frozen", False)
        for name, kind in self._KINDS.items():
            object.__setattr__(self, name, kind() if issubclass(kind, _Group) else self._DEFAULTS.get(name))

    def __getattr__(self, name: str) -> Any:
        if name not in self._ALIASES:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        return getattr(self, self._ALIASES[name])

    def __setattr__(self, name: str, value: Any) -> None:
        name = self._ALIASES.get(name, name)
        if name not in self._KINDS:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}; it has {', '.join(self._KINDS)}")
        if self._frozen:
            raise ValueError("The options of a dataset cannot be changed; pass new ones to its with_options()")
        kind = self._KINDS[name]
        if value is None:
            value = kind() if issubclass(kind, _Group) else self._DEFAULTS.get(name)
        elif not _fits(value, kind):
            raise TypeError(f"The option {name} must be of type {kind.__name__}, not {value!r}")
        elif kind is int and (value := operator.index(value)) < 0:
            raise ValueError(f"The option {name} must not be negative, but is {value}")
        object.__setattr__(self, name, value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._store() == other._store()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._chosen().items())})"

    def _chosen(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._KINDS}
        return {
            name: value
            for name, value in values.items()
            if (value._chosen() if isinstance(value, _Group) else value != self._DEFAULTS.get(name))
        }

    def _store(self) -> dict[str, Any]:
        """The JSON form of the proto."""
        return {
            self._STORED.get(name, name): (
                value._store() if isinstance(value, _Group) else value.value if isinstance(value, enum.Enum) else value
            )
            for name, value in self._chosen().items()
        }

    @classmethod
    def _load(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `_store`. The result cannot be changed."""
        group = cls()
        for name, kind in cls._KINDS.items():
            value = stored.get(cls._STORED.get(name, name))
            if issubclass(kind, _Group):
                setattr(group, name, kind._load(value or {}))
            elif value is not None:
                setattr(group, name, kind(value))
        object.__setattr__(group, "_frozen", True)
        return group

    def _update(self, other: _Group) -> None:
        for name, value in other._chosen().items():
            if isinstance(value, _Group):
                getattr(self, name)._update(value)
            elif isinstance(value, list):  # Lists are joined, as they are along a pipeline.
                setattr(self, name, [*(getattr(self, name) or ()), *value])
            else:
                setattr(self, name, value)


class AutotuneOptions(_Group):
    """The tuner's switch and budgets. `ram_budget` is in bytes."""

    _KINDS = {
        "enabled": bool,
        "cpu_budget": int,
        "ram_budget": int,
        "autotune_algorithm": AutotuneAlgorithm,
        "initial_parallelism": int,
        "min_parallelism": int,
    }


class DistributeOptions(_Group):
    """`auto_shard_policy` is for `auto_shard`, and `num_devices` is the period of `experimental_slack`."""

    _KINDS = {"auto_shard_policy": AutoShardPolicy, "num_devices": int}
    _DEFAULTS = {"auto_shard_policy": AutoShardPolicy.AUTO}


class ThreadingOptions(_Group):
    """Caps on the pipeline's share of the common thread pool, and on the threads of one copy."""

    _KINDS = {"max_intra_op_parallelism": int, "private_threadpool_size": int}


class ServiceOptions(_Group):
    """Has no meaning here, since there is no data service."""

    _KINDS = {"pinned": bool}


class MapVectorizationOptions(_Group):
    """TensorFlow 2.5's way to choose the pass `map_vectorization`. `use_choose_fastest` has no meaning here."""

    _KINDS = {"enabled": bool, "use_choose_fastest": bool}


# The passes that TensorFlow's proto has fields for.
_PASS_FIELDS = (
    "filter_fusion",
    "filter_parallelization",
    "inject_prefetch",
    "map_and_batch_fusion",
    "map_and_filter_fusion",
    "map_fusion",
    "map_parallelization",
    "noop_elimination",
    "parallel_batch",
    "seq_interleave_prefetch",
    "shuffle_and_repeat_fusion",
)
_OTHER_PASSES = [name for name in _core.pass_names() if name not in _PASS_FIELDS]
# Options of TensorFlow 2.5 that are now `Options.autotune`'s.
_MOVED = {"autotune": "enabled", "autotune_cpu_budget": "cpu_budget", "autotune_ram_budget": "ram_budget"}
# Passes that are gone, though programs and stored options name them.
_REMOVED = (
    "filter_with_random_uniform_fusion",
    "hoist_random_uniform",
    "reorder_data_discarding_ops",
    "unbatch_and_batch_fusion",
)


class OptimizationOptions(_Group):
    """Set the name of any pass to True or False; docs/optimizer.md lists them.

    `apply_default_optimizations=False` turns off the passes that are not named, and `pass_configs`
    is a list of "pass:key:value". The passes that TensorFlow has removed have no meaning here.
    """

    _KINDS = {
        **dict.fromkeys(("apply_default_optimizations", *_PASS_FIELDS, *_OTHER_PASSES, *_REMOVED), bool),
        "pass_configs": list,
        "autotune": bool,
        "autotune_cpu_budget": int,
        "autotune_ram_budget": int,
        "map_vectorization": MapVectorizationOptions,
    }
    _ALIASES = {"autotune_buffers": "autotune_buffer_sizes"}

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "map_vectorization" and isinstance(value, bool):
            self.map_vectorization.enabled = value
        else:
            super().__setattr__(name, value)

    def _store(self) -> dict[str, Any]:
        stored = super()._store()
        if (enabled := stored.pop("map_vectorization", {}).get("enabled")) is not None:
            stored["map_vectorization"] = enabled
        passes = [{"name": name, "enabled": stored.pop(name)} for name in _OTHER_PASSES if name in stored]
        for name in (*_MOVED, *_REMOVED):
            stored.pop(name, None)
        return {**stored, "passes": passes}

    @classmethod
    def _load(cls, stored: dict[str, Any]) -> Self:
        passes = {choice["name"]: choice.get("enabled", False) for choice in stored.get("passes", ())}
        if "map_vectorization" in passes:
            passes["map_vectorization"] = {"enabled": passes["map_vectorization"]}
        return super()._load({**stored, **passes})


class Options(_Group):
    """How a pipeline runs. Give them to `Dataset.with_options`; they hold for the whole pipeline.

    These have no meaning here: `dataset_name`, `framework_type`, `experimental_service`,
    `experimental_external_state_policy`, `experimental_symbolic_checkpoint` (state is always
    positions) and `experimental_warm_start` (work starts with the first request).
    """

    _KINDS = {
        "autotune": AutotuneOptions,
        "dataset_name": str,
        "deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_external_state_policy": ExternalStatePolicy,
        "experimental_optimization": OptimizationOptions,
        "experimental_service": ServiceOptions,
        "experimental_slack": bool,
        "experimental_symbolic_checkpoint": bool,
        "experimental_warm_start": bool,
        "framework_type": list,
        "threading": ThreadingOptions,
    }
    _STORED = {
        "autotune": "autotune_options",
        "experimental_distribute": "distribute_options",
        "experimental_external_state_policy": "external_state_policy",
        "experimental_optimization": "optimization_options",
        "experimental_service": "service_options",
        "experimental_slack": "slack",
        "experimental_symbolic_checkpoint": "symbolic_checkpoint",
        "experimental_warm_start": "warm_start",
        "threading": "threading_options",
    }
    _ALIASES = {"experimental_deterministic": "deterministic", "experimental_threading": "threading"}

    def merge(self, options: Options) -> Options:
        """New options with the settings of both. Where they differ, those of `options` win."""
        merged = Options()
        merged._update(self)
        merged._update(_checked(options))
        return merged

    def _store(self) -> dict[str, Any]:
        stored = super()._store()
        for old, new in _MOVED.items():
            if (value := getattr(self.experimental_optimization, old)) is not None:
                stored.setdefault("autotune_options", {}).setdefault(new, value)
        return stored


def _checked(options: Any) -> Options:
    if not isinstance(options, Options):
        raise TypeError(f"Expected Options, not a {type(options).__name__}")
    return options


def with_options(self: Dataset, options: Options, name: str | None = None) -> Dataset:
    """The same elements, with `options` merged over those given earlier."""
    import json

    serialized = _core.serialize_options(json.dumps(_checked(options)._store()))
    return make("OptionsDataset", self.element_spec, self, serialized_options=serialized, name=name)


def options(self: Dataset) -> Options:
    """The options of this dataset and of all that it reads, merged. They cannot be changed."""
    import json

    return Options._load(json.loads(_core.read_options(ops.output_of(ops.as_written(self._variant_tensor)))))
