"""The classes by which TensorFlow finds what belongs in a saved model. Nothing here saves one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Trackable:
    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        return trackable


class AutoTrackable(Trackable):
    pass


class ListWrapper(list[Any]):
    pass


class _DictWrapper(dict[Any, Any]):
    pass


def no_automatic_dependency_tracking(method: Callable[..., Any]) -> Callable[..., Any]:
    return method
