"""The command line's options."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..io.addresses import redacted

SOLVER_OPTIONS = (
    "rank",
    "ranks",
    "caution",
    "threshold",
    "polarity",
    "smoothness",
    "iterations",
    "tolerance",
    "align",
    "hold",
    "window",
)
_MODELS = "learned, scalars, classic, paper, or the path of weights or of a checkpoint"
_SAVED = "a folder of any method's saved masks or scores"
_CLASSIC = "; not for a network"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {redacted(message)} (see --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lrmod", description="Split video into background and what moves.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="write two short videos, and run on them")
    demo.add_argument("-o", "--out", type=Path, default=Path("lrmod-demo"), help="output folder")

    detect = _add_video_command(commands.add_parser("detect", help="find small targets"))
    detect.add_argument("--rank", type=int, help="of the background's changes")
    detect.add_argument("--polarity", choices=("both", "bright", "dark"), help="of the targets")

    segment = _add_video_command(commands.add_parser("segment", help="segment moving objects"))
    segment.add_argument(
        "--ranks", type=_ranks, help="of the ring: one, or one per edge as 3,3,8,4"
    )
    segment.add_argument(
        "--smoothness", type=float, help=f"the weight of total variation{_CLASSIC}"
    )
    _add_evaluate(commands.add_parser("evaluate", help="score models on labelled video"))
    commands.add_parser("train", help="train a network, by LightningCLI", add_help=False)
    return parser


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sets",
        nargs="+",
        metavar="SET=FOLDER",
        help="cdnet, ucsd, sbi, nudt-mirsdt, drone or daub; targets or objects for your own "
        "footage; or just `dim`, for simulated dim targets",
    )
    add("--model", nargs="+", default=["learned"], help=f"one or more of {_MODELS}; or {_SAVED}")
    add("--videos", nargs="+", metavar="NAME", help="score only these, of any split")
    add("--score-threshold", type=float, help="of saved scores (default: 0, or 0.5 within [0, 1])")
    add("--stages", nargs="+", type=_count, help="run each model but `paper` at each of these")
    add("--split", choices=("val", "train", "all"), help="default: val, if the set has one")
    add("-o", "--out", type=Path, help="folder for JSON, ROC plots and CDnet's submission layout")
    add("--overwrite", action="store_true", help="replace earlier results in the output folder")
    add("--device", help="default: a GPU if there is one")
    add("--processes", type=_count, default=1, help="on each machine, each with its own GPU")
    add("--nodes", type=_count, default=1, help="machines, started as Lightning's DDP asks")


def _add_video_command(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the options that ``detect`` and ``segment`` share, and return the solver's group."""
    add = parser.add_argument
    add(
        "input",
        nargs="+",
        help="a video, a folder or glob of frames, a TIFF stack, a .npy array, a named pipe, - for "
        "standard input, camera:0, or a stream's URL. Of several, each gets a subfolder",
    )
    add("-o", "--out", type=Path, required=True, help="output folder")
    add("--model", default="learned", help=f"{_MODELS} (default: learned)")
    add("--device", help="default: a GPU if there is one")
    add("--delay", type=int, help="the most frames by which a result may lag")
    add(
        "--compile",
        choices=("auto", "on", "off"),
        default="auto",
        help="take minutes to start, then run faster (default: auto, for a video that repays it)",
    )
    add("--fps", type=_positive, help="frames a second, where the input has no timestamps")
    add(
        "--reconnect",
        type=_positive,
        default=60.0,
        metavar="SECONDS",
        help="for how long a lost camera or stream is tried again (default: 60; inf for ever)",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="REGION",
        help="x0,y0,x1,y1, or an image that is white where to ignore; repeatable",
    )
    add("--min-area", type=_count, default=1, help="leave out what has fewer pixels")
    add("--min-frames", type=_count, default=1, help="leave out tracks with fewer detections")
    add("--no-masks", action="store_true", help="write no masks/")
    add("--save-mot", action="store_true", help="write the tracks as MOTChallenge's mot.txt")
    add("--save-scores", action="store_true", help="write scores.npy, shaped (T, H, W)")
    add("--save-background", action="store_true", help="write the background of each frame")
    add("--save-overlay", action="store_true", help="write overlay.mp4, with the tracks marked")
    add("--overwrite", action="store_true", help="replace earlier results in the output folder")

    solver = parser.add_argument_group("solver options")
    add = solver.add_argument
    add("--caution", type=float, help="taken off a network's score: raise it for fewer alarms")
    add("--threshold", type=float, help=f"raise it for fewer false alarms{_CLASSIC}")
    add("--iterations", type=int, help=f"how many to run; with a tolerance, the most{_CLASSIC}")
    add("--tolerance", type=float, help=f"stop once the relative change is below this{_CLASSIC}")
    add("--align", choices=("auto", "on", "off"), help="follow the camera (default: auto)")
    add("--hold", type=int, help="for how many frames a thing that stops is still reported")
    add("--window", type=int, help="from how many frames a fit takes its samples")
    return solver


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def _positive(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a positive number, got {text!r}")


def _ranks(text: str) -> int | tuple[int, ...]:
    try:
        return tuple(map(int, text.split(","))) if "," in text else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected whole numbers, got {text!r}") from None
