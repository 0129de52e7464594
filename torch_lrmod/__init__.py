"""Split video into a low-rank background and what moves in front of it."""

from pathlib import Path

import lazy_loader

__version__ = "0.4.0"

# Python started in a checkout imports this folder, which has `unrolled` and `training` beside it.
if (_checkout := Path(__file__).parents[1]).joinpath("unrolled", "weights").is_dir():
    __path__.append(str(_checkout))

# The names in __init__.pyi load on first use, so that `lrmod --help` does not wait for torch, nor a
# solver for PyAV.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
