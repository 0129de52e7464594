"""Writing files that are whole or absent, with errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of ``path`` if the block ends well."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with naming(path):
            yield partial
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def append_whole(path: Path, content: bytes | memoryview) -> None:
    """Add all of this to a file, or none of it."""
    before = path.stat().st_size
    try:
        with naming(path), path.open("ab") as file:
            file.write(content)
    except BaseException:
        os.truncate(path, before)
        raise


class WriteError(OSError):
    """One that names its file already."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A full disk is reported without the name of the file."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"{path}: cannot be written ({error.strerror or error})") from error
