"""The limits on what input may ask for. They hold for the whole process."""

import operator

from headrace import _core


def get_limits() -> dict[str, int]:
    """Every limit, by name."""
    return _core.limits()


def set_limits(**limits: int) -> None:
    """Changes the named limits, as in `set_limits(line_bytes=2**30)`: all of them, or after an error none.

    Example:
        tf.config.set_limits(line_bytes=2 * tf.config.get_limits()["line_bytes"])
    """
    before = _core.limits()
    try:
        for name, value in limits.items():
            _core.set_limit(name, max(-(2**63), min(operator.index(value), 2**63 - 1)))
    except (TypeError, ValueError):
        for name in limits.keys() & before.keys():
            _core.set_limit(name, before[name])
        raise
