"""The `headrace` command."""

import os
import signal
import sys

from headrace import _core


def _main() -> int:
    if sys.argv[1:2] == ["exec"]:
        from headrace._compat.launch import launch

        return launch(sys.argv[2:])
    # The other commands run no Python code, so a handler would never get its turn.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.main([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(_main())
