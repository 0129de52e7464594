"""The ``lrmod`` command."""

import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from ..interrupts import Terminated, terminating_as_ctrl_c
from ..io.addresses import redacted
from .arguments import build_parser

_COMMANDS = {
    "demo": (".demo", "demo"),
    "detect": (".process", "process"),
    "segment": (".process", "process"),
    "evaluate": (".evaluate", "evaluate"),
    "train": ("..training.command", "train"),
}
_TO_LOWER = {
    "demo": "close other programs",
    "detect": "lower --window",
    "segment": "lower --window",
    "evaluate": "lower --processes",
    "train": "lower the sampling's batch_size, length or size, or set --model.checkpointing true",
}
# On a CPU, torch has no exception of its own for it.
_NO_MEMORY = re.compile("allocate memory|not enough memory|bad_alloc|can't start new thread")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that is not UTF-8 has no λ
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    options, others = parser.parse_known_args(argv)
    if others and options.command != "train":  # whose options are LightningCLI's
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    # Has torch ask for huge pages. With small ones, faults take half the time on large frames.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what it logs becomes our error
    try:
        with terminating_as_ctrl_c():
            # The commands load torch, which `--help` and a mistyped option should not wait for.
            module, function = _COMMANDS[options.command]
            run = getattr(import_module(module, __name__), function)
            run(others if options.command == "train" else options)
    except SystemExit as error:  # as which Lightning passes on an interrupt
        cause = error.__context__
        return _explain(cause if isinstance(cause, KeyboardInterrupt) else error, options.command)
    except (KeyboardInterrupt, Exception) as error:
        return _explain(error, options.command)
    return 0


def _explain(error: BaseException, command: str) -> int:
    """Give one line and a status for a fault that is the input's or the machine's."""
    if isinstance(error, KeyboardInterrupt):
        return _fail("interrupted", status=143 if isinstance(error, Terminated) else 130)
    if type(error).__name__ == "OutOfMemoryError":
        return _fail(f"the GPU is out of memory; {_TO_LOWER[command]}, or use the CPU")
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return _fail(f"out of memory; {_TO_LOWER[command]}")
    if isinstance(error, OSError | ValueError):
        return _fail(str(error))
    raise error


def _fail(message: str, status: int = 1) -> int:
    print("lrmod: error:", *redacted(message).splitlines(), file=sys.stderr)
    return status
