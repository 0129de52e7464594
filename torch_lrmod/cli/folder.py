"""The output folder, and what may be replaced in it."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from .. import __version__
from ..files import write_whole
from ..interrupts import uninterrupted
from .claims import claimed, is_claim, narrowed, top_names

Settings = dict[str, Any]

_PROGRAM = "lrmod"
_LOCK, _MARKER, _STAGING = ".lrmod.lock", "UNFINISHED.txt", "unfinished"


class OutputFolder(NamedTuple):
    """A folder in which a run replaces only what an earlier one has recorded as its own.

    Attributes:
        record: the name of the file that holds a run's settings and its claims.
        implied: the claims of a record from 0.3.0 or before, which holds only settings.
    """

    path: Path
    record: str
    implied: Callable[[Path, Settings], list[str]]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. A folder that this makes goes again if nothing is written."""
        out = self.path
        if out.exists() and not out.is_dir():
            raise ValueError(f"{out}: the output must be a folder, but this is a file")
        made = [folder for folder in (out, *out.parents) if not folder.exists()]
        out.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(out / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise ValueError(f"{out}: another run is writing there; choose another --out") from None
        try:
            with lock:
                try:
                    yield
                finally:
                    with suppress(OSError):
                        (out / _LOCK).unlink()
        finally:
            _remove_empty(made)

    def check(self, claims: Sequence[str], inputs: Iterable[Path], overwrite: bool) -> None:
        """Refuse to destroy an input or another's file, or earlier results without being asked."""
        out, staging = self.path, self.path / _STAGING
        earlier, staged = self._owned(out), self._owned(staging)
        if earlier:
            at_stake = {
                x for folder in (out, staging) for x in claimed(folder, self._with_own(claims))
            }
        else:  # nor are results mixed into a folder of another's
            at_stake = claimed(out, top_names(self._with_own(claims)))
        for path in sorted(at_stake - earlier - staged):
            raise ValueError(
                f"{path}: this command did not write this; move it, or choose another --out"
            )
        if earlier:
            folders = {path.parent: path.parent.resolve() for path in earlier | staged}
            replaced = {folders[path.parent] / path.name for path in earlier | staged}
            for path in (path for path in inputs if path.resolve() in replaced):
                raise ValueError(
                    f"{path}: the results would replace this input; choose another --out"
                )
            if not overwrite:
                raise ValueError(
                    f"{out}: it holds earlier results; pass --overwrite to replace them"
                )

    @contextmanager
    def open(self, claims: Sequence[str], settings: Settings) -> Iterator[Path]:
        """A folder to write into, marked unfinished until the block ends well.

        Earlier results stay as they are until then, so a run that fails costs nothing. What the
        block adds to ``settings`` is recorded too.
        """
        out = self.path
        folder = out / _STAGING if self._claims(out) else out
        _remove(folder, self._owned(folder) if folder != out else set())
        folder.mkdir(exist_ok=True)
        self._begin(folder, claims, settings)
        try:
            yield folder
        except BaseException:
            with suppress(OSError):  # the first fault is the one to report
                self._write_record(folder, [*narrowed(folder, claims), _MARKER], settings)
            raise
        with uninterrupted():
            written = narrowed(folder, claims)
            if folder != out:
                self._move_in(folder, written, settings)
            (out / _MARKER).unlink()
            self._write_record(out, written, settings)

    def _move_in(self, staging: Path, claims: list[str], settings: Settings) -> None:
        out, earlier = self.path, self._claims(self.path)
        moves = {path: out / path.relative_to(staging) for path in claimed(staging, claims)}
        for path in sorted(claimed(out, claims) - self._owned(out)):
            raise ValueError(f"{path}: it came during the run; the results stay in {staging}")
        stale = self._owned(out) - {*moves.values(), out / self.record, out / _MARKER}
        leftovers = self._owned(staging)
        self._begin(out, [*earlier, *claims], settings)
        for source, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        _remove(out, stale)
        _remove(staging, leftovers)

    def _begin(self, folder: Path, claims: Sequence[str], settings: Settings) -> None:
        self._write_record(folder, [*claims, _MARKER], settings)
        write_whole(folder / _MARKER, "This run has not finished. Results are missing.\n")

    def _write_record(self, folder: Path, claims: Sequence[str], settings: Settings) -> None:
        record = {"program": _PROGRAM, "version": __version__, **settings}
        record["files"] = list(dict.fromkeys(claims))
        write_whole(folder / self.record, json.dumps(record, indent=2, default=str) + "\n")

    def _with_own(self, claims: Sequence[str]) -> list[str]:
        return [*claims, self.record, _MARKER]

    def _claims(self, folder: Path) -> list[str]:
        """Those of the record in this folder, and none if it has none that this command wrote."""
        try:
            record = json.loads((folder / self.record).read_bytes())
            if record.get("program") == _PROGRAM:
                claims = record["files"]
            elif {"version", "out", "overwrite"} <= record.keys():
                claims = [*self.implied(folder, record), _MARKER]
            else:
                return []
            return [*claims, self.record] if all(map(is_claim, claims)) else []
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            return []

    def _owned(self, folder: Path) -> set[Path]:
        return {path for path in claimed(folder, self._claims(folder)) if not path.is_dir()}


def _remove(folder: Path, files: set[Path]) -> None:
    """These files, and the folders up to ``folder`` that this leaves empty."""
    for path in sorted(files, key=lambda path: -len(path.parts)):  # the record goes with the last
        path.unlink(missing_ok=True)
    parents = {path.parent for path in files}
    _remove_empty(
        {x for path in parents for x in (path, *path.parents) if x.is_relative_to(folder)}
    )


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, key=lambda path: -len(path.parts)):
        with suppress(OSError):
            folder.rmdir()
