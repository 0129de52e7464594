"""The ``lrmod`` command."""

import os
import sys
from collections.abc import Sequence

from .arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    # Has torch ask for huge pages. With small ones, faults take half the time on large frames.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # These load torch, which `--help` and a mistyped option should not wait for.
    import torch

    from .demo import demo
    from .process import process

    try:
        (demo if options.command == "demo" else process)(options)
    except KeyboardInterrupt:
        return _fail("interrupted", status=130)
    except torch.OutOfMemoryError:
        return _fail("the GPU is out of memory; lower --window, or use --device cpu")
    except (OSError, ValueError) as error:
        return _fail(str(error))
    return 0


def _fail(message: str, status: int = 1) -> int:
    print("lrmod: error:", *message.splitlines(), file=sys.stderr)
    return status
