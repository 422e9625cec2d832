"""Writing a file so that no reader, crash or full disk ever meets half of it."""

import errno
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class NoRoom(OSError):
    """A full disk, a spent quota or a limit on size. `filename` is the file that was wanted."""


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if the block succeeds."""
    path = Path(path)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except NoRoom:  # from a block within this one, which has named its own file
        raise
    except Exception as error:
        if full := _lack_of_room(error):
            raise NoRoom(full.errno, full.strerror, str(path)) from error
        raise
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            scratch.unlink()


def is_scratch(path: Path) -> bool:
    """Whether it has the name of what a killed writer leaves."""
    return bool(re.fullmatch(r"\..+\.[0-9a-f]{8}\.tmp", path.name))


def _lack_of_room(error: BaseException | None) -> OSError | None:
    """A writer that fails may fail again, in another way, as it cleans up."""
    while error and not (isinstance(error, OSError) and error.errno in NO_ROOM):
        error = error.__context__
    return error if isinstance(error, OSError) else None
