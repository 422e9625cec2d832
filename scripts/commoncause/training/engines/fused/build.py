"""Compile the kernel for one shape and this processor, once."""

import atexit
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from commoncause.core.errors import UserError
from commoncause.core.files import atomic
from commoncause.model.parameters import LAYER_NORM_EPS, Parameters
from commoncause.model.positions import alibi_slopes

SOURCE = Path(__file__).parent / "kernel"
MAX_WIDTH, MAX_MLP_WIDTH, MIN_WIDTH = 64, 256, 8
X86_FLAGS = "-march=native -mprefer-vector-width=512"


class Unavailable(UserError):
    """The fused engine cannot run here, or not at this shape."""


def shape_flags(parameters: Parameters) -> list[str]:
    config = parameters.config
    if not MIN_WIDTH <= config.width <= MAX_WIDTH:
        raise Unavailable(f"model.width = {config.width} is outside {MIN_WIDTH} to {MAX_WIDTH}")
    if config.mlp_width > MAX_MLP_WIDTH:
        raise Unavailable(f"model.mlp_width = {config.mlp_width} is over {MAX_MLP_WIDTH}")
    return [
        f"-DWIDTH={config.width}",
        f"-DMLP_WIDTH={config.mlp_width}",
        f"-DHEADS={config.heads}",
        f"-DLAYERS={config.layers}",
        f"-DVOCABULARY={parameters.vocabulary}",
        f"-DEPSILON={LAYER_NORM_EPS}f",
        f"-DFINAL_NORM=NORM_{config.final_norm.upper()}",
        f"-DPOSITIONS=POSITIONS_{config.positions.upper()}",
        f"-DSLOPES={','.join(map(str, alibi_slopes(config)))}",
    ]


def compiler() -> list[str]:
    """$CC, or the first C compiler on the path, with flags for this processor.

    $COMMONCAUSE_CFLAGS replaces those flags: `-mavx2 -mfma` builds for AVX2.
    """
    command = shlex.split(os.environ.get("CC", ""))
    command = command or [name for name in ("gcc", "clang", "cc") if shutil.which(name)][:1]
    if not command or not shutil.which(command[0]):
        raise Unavailable(f"no C compiler found ({command[0] if command else 'gcc, clang or cc'})")
    native = X86_FLAGS if platform.machine() == "x86_64" else ""  # all 64-bit Arm has NEON
    target = shlex.split(os.environ.get("COMMONCAUSE_CFLAGS", native))
    return [*command, "-O2", "-std=gnu11", "-fno-strict-aliasing", "-w", *target]


def library(flags: list[str], main: Path = SOURCE / "kernel.c") -> Path:
    """The shared library, from the cache or built now.

    Jobs that start together may each build it. They write under unique names and rename, so they
    need no lock, and the key keeps the builds of unlike nodes apart.
    """
    command = [*compiler(), *flags]
    key = hashlib.sha256(repr((command, _toolchain(*compiler()), _libc())).encode())
    for source in [main, *sorted(SOURCE.glob("*.h"))]:
        key.update(source.read_bytes())
    stem = f"{main.stem}-{key.hexdigest()[:20]}"
    if whole := _whole(cache_folder(), stem):
        return whole
    try:
        private = _private_folder()
        if whole := _whole(private, stem):
            return whole
        with tempfile.TemporaryDirectory(dir=private) as scratch:
            built = Path(scratch, f"{stem}.so")
            _run(*command, "-shared", "-fPIC", f"-I{SOURCE}", str(main), "-o", str(built), "-lm")
            code = built.read_bytes()
        with suppress(OSError):
            return _keep(code, cache_folder(), stem)
        return _keep(code, private, stem)
    except OSError as error:
        raise Unavailable(f"nowhere to build it ({error}); set TMPDIR") from None


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "commoncause")


def _name(stem: str, code: bytes) -> str:
    """It vouches for the content: loading a truncated library kills the process."""
    return f"{stem}-{hashlib.sha256(code).hexdigest()[:16]}.so"


def _whole(folder: Path, stem: str) -> Path | None:
    with suppress(OSError):
        for path in folder.glob(f"{stem}-*.so"):
            if path.name == _name(stem, path.read_bytes()):
                return path
    return None


def _keep(code: bytes, folder: Path, stem: str) -> Path:
    with atomic(path := folder / _name(stem, code)) as scratch:
        scratch.write_bytes(code)
    return path


@cache
def _private_folder() -> Path:
    """For this process alone. Under a name that others could guess, they could plant code."""
    folder = tempfile.mkdtemp(prefix="commoncause-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _libc() -> str | None:
    """Without glibc, platform.libc_ver opens sys.executable, which the workflow may have quoted."""
    with suppress(ValueError, OSError):
        return os.confstr("CS_GNU_LIBC_VERSION")
    return None


@cache
def _toolchain(*command: str) -> list[str]:
    """The predefined macros: they name the compiler's version and every CPU feature it will use."""
    return sorted(_run(*command, "-dM", "-E", "-x", "c", os.devnull).splitlines())


def _run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        raise Unavailable(
            f"{command[0]} failed: {next((x for x in lines if 'error' in x), lines[0])}"
        )
    return result.stdout
