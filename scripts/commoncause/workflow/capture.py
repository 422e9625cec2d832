"""Send all that this process and its jobs print to a log, and keep the real terminal apart."""

import os
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Self


class Capture:
    """Through a pipe, so that a full disk fails no job's print, and its errors are still heard."""

    def __init__(self, path: Path, echo: bool) -> None:
        self.path, self.echo = path, echo
        self.errors: deque[str] = deque(maxlen=20)
        self.lost: OSError | None = None  # why the log is cut short, if it is
        path.parent.mkdir(parents=True, exist_ok=True)
        self._log = path.open("ab", buffering=0)

    def __enter__(self) -> Self:
        _flush()
        self._saved = {number: os.dup(number) for number in (1, 2)}
        self.terminal = open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
        source, sink = os.pipe()
        for number in self._saved:
            os.dup2(sink, number)
        os.close(sink)
        self._reader = threading.Thread(target=self._copy, args=[source], daemon=True)
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        _flush()
        for number, saved in self._saved.items():
            os.dup2(saved, number)
            os.close(saved)
        self._reader.join(2)  # something that a job left running may hold the pipe open
        with suppress(OSError):
            self.terminal.close()

    def _copy(self, source: int) -> None:
        with self._log, open(source, "rb") as lines:
            for line in lines:
                text = line.decode(errors="replace")
                if text.startswith("error: "):
                    self.errors.append(text)
                try:
                    self._log.write(line)
                except OSError as error:
                    self.lost = error
                if self.echo:
                    with suppress(OSError, ValueError):  # nobody is reading any more
                        print(text, end="", file=self.terminal, flush=True)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
