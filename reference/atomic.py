"""Writing a file so that it is never there in part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside the file and rename, so that a kill leaves the old file or the new one."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as file:  # a pipe or a device must not be replaced
            yield file
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".bonsai-{secrets.token_hex(8)}.tmp")
    try:
        with scratch.open("xb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as problem:
        if problem.filename not in (None, os.fspath(scratch)):
            raise
        raise OSError(problem.errno, problem.strerror, os.fspath(path)) from None
    finally:
        scratch.unlink(missing_ok=True)
