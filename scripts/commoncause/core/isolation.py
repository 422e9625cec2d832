"""Calling C code that may crash or hang, at no risk to the caller."""

import faulthandler
import os
import pickle
import resource
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from commoncause.core.errors import UserError

T = TypeVar("T")


def isolated(function: Callable[[], T], seconds: float) -> T:
    """What the function returns in a fork of this process, or the UserError that it raises.

    `seconds` is processor time, so a busy machine does not cut it short. A fork costs a twentieth
    of what a new interpreter would.
    """
    ours, theirs = os.pipe()
    with open(ours, "rb") as reader:
        with open(theirs, "wb") as writer:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                child = os.fork()  # Python warns of threads, whose locks the function must not need
            if not child:
                try:
                    writer.write(pickle.dumps(_confined(function, seconds)))
                    writer.flush()
                finally:
                    os._exit(0)
        try:
            result = pickle.load(reader)
        except (EOFError, pickle.UnpicklingError):
            raise RuntimeError("the call failed, crashed or ran out of time") from None
        finally:
            with suppress(ProcessLookupError, ChildProcessError):  # the caller may ignore SIGCHLD
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if isinstance(result, UserError):
        raise result
    return result


def _confined(function: Callable[[], T], seconds: float) -> T | UserError:
    """A crash prints nothing and leaves no core file."""
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return function()
    except UserError as error:
        return error
