"""The files that a run calls its own, as its record lists them.

A claim is a path within the output folder. ``masks/{000000..000149}.png`` stands for numbered
files, as in a shell. While a run is going, the last number is left open.
"""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

_NUMBERED = re.compile(r"(?P<head>.*)\{(?P<first>\d+)\.\.(?P<last>\d*)\}(?P<tail>\.\w+)")


def numbered(head: str, tail: str) -> str:
    """A claim on ``head``, any number of six digits or more, and ``tail``."""
    return f"{head}{{000000..}}{tail}"


def is_claim(text: object) -> bool:
    """Whether this is a path that stays within its folder."""
    return isinstance(text, str) and not (Path(text).anchor or ".." in Path(text).parts)


def claimed(folder: Path, claims: Iterable[str]) -> set[Path]:
    """Those that exist."""
    return {path for claim in claims for path in _matches(folder, claim).values()}


def narrowed(folder: Path, claims: Iterable[str]) -> list[str]:
    """Claims on no more than exists."""
    kept = []
    for claim in claims:
        numbers, name = _matches(folder, claim), _NUMBERED.fullmatch(claim)
        if numbers and name:
            kept.append(f"{name['head']}{{{min(numbers):06d}..{max(numbers):06d}}}{name['tail']}")
        elif numbers:
            kept.append(claim)
    return kept


def top_names(claims: Iterable[str]) -> set[str]:
    return {PurePosixPath(claim).parts[0] for claim in claims}


def _matches(folder: Path, claim: str) -> dict[int, Path]:
    path = folder / claim
    if (name := _NUMBERED.fullmatch(path.name)) is None:
        return {0: path} if path.exists() or path.is_symlink() else {}
    pattern = re.compile(
        rf"{re.escape(name['head'])}(\d{{6}}|[1-9]\d{{6,}}){re.escape(name['tail'])}"
    )
    first, last = int(name["first"]), float(name["last"] or "inf")
    files = path.parent.iterdir() if path.parent.is_dir() else ()
    found = ((int(match[1]), file) for file in files if (match := pattern.fullmatch(file.name)))
    return {number: file for number, file in found if first <= number <= last}
