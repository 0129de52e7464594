"""Finding frames' files, and putting them in order."""

import glob
import re
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path

from natsort import natsorted, ns

from .images import SUFFIXES

_LAST_FRACTION = re.compile(r"(.*(?<![0-9])([0-9]+)[.,])([0-9]+)(.*)")


def frame_files(path: Path) -> list[Path]:
    """The images in a folder, or that match a glob, in numeric order."""
    if path.is_dir():
        # `input` comes first, because CDnet keeps a picture of its region of interest beside it.
        files = _images(find(path, "input/*")) or _images(path.iterdir())
    elif matches := glob.glob(str(path)):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        files = _images(map(Path, matches))
    else:
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not files:
        raise ValueError(f"{path}: it holds no frames ({', '.join(sorted(SUFFIXES))})")
    return _in_order(files)


def find(folder: Path, pattern: str) -> list[Path]:
    """What matches a pattern of ``*`` and plain text, in any letter case."""
    either = re.sub(r"[a-zA-Z]|[\[?]", lambda x: f"[{x[0].lower()}{x[0].upper()}]", pattern)
    return natsorted(folder.glob(either))


def child(folder: Path, name: str) -> Path:
    """The entry of this name in any letter case or, if there is none, where it would be."""
    first, *others = find(folder, name) or [folder / name]
    if others:
        raise ValueError(f"{first}: {others[0].name} has the same name but for its case; keep one")
    return first


def _images(paths: Iterable[Path]) -> list[Path]:
    return [p for p in paths if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]


def _in_order(files: list[Path]) -> list[Path]:
    """``0.25`` is before ``0.5`` as a time, but ``cam1.25`` is after ``cam1.5`` as a count."""
    counted = natsorted(files, alg=ns.PATH | ns.IGNORECASE)
    if not any(_LAST_FRACTION.fullmatch(file.stem) for file in files):
        return counted
    names = {file: name for file in files if (name := _as_decimal(file.stem))}
    wholes, fractions = ({name[group] for name in names.values()} for group in (2, 3))
    width = max(map(len, fractions))

    def padded(file: Path) -> Path:
        name = names.get(file)
        return file.with_stem(f"{name[1]}{name[3]:0<{width}}{name[4]}") if name else file

    timed = natsorted(files, key=padded, alg=ns.PATH | ns.IGNORECASE)
    # A count has no zero in front, and a fraction of free length none behind.
    no_count, no_time = (any(len(x) > 1 and x[end] == "0" for x in fractions) for end in (0, -1))
    if timed == counted or (no_time and not no_count):
        return counted
    if not no_time and (no_count or len(wholes) > 1 or wholes == {"0"}):
        return timed
    first, second = next(pair for pair in zip(counted, timed, strict=True) if pair[0] != pair[1])
    raise ValueError(
        f"{first}: as a count it comes before {second.name}, but as a decimal after; "
        "pad the numbers to one width"
    )


def _as_decimal(stem: str) -> re.Match[str] | None:
    """A whole second may be written without its point."""
    pointed = re.sub(r"[0-9](?=[^0-9]*$)", r"\g<0>.0", stem)
    return _LAST_FRACTION.fullmatch(stem) or _LAST_FRACTION.fullmatch(pointed)


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with ``-2``, ``-3`` and so on after any that repeats, in any letter case."""
    names, chosen = list(names), dict[str, str]()
    given = {name.lower() for name in names}
    for name in names:
        others = (x for k in count(2) if (x := f"{name}-{k}").lower() not in given)
        free = next(x for x in chain([name], others) if x.lower() not in chosen)
        chosen[free.lower()] = free
    return list(chosen.values())
