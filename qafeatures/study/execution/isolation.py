"""Calling a function in a process of its own, which dies with the one that started it.

Importing AllenNLP takes many seconds, so the processes are forked from a server that has
imported it and done nothing else. They inherit no file from their starter, and so no lock.
Some imports start CUDA, which a fork cannot then use, so a process for a GPU starts afresh.
"""

import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any

from qafeatures.errors import UserError

_POLL_SECONDS = 0.2
_EXIT_SECONDS = 10
#: Starting a process polls all the others, which two threads must not do at once.
_BOOKKEEPING = threading.Lock()


class Crash(UserError):
    """The function raised, or its process died."""


def call(
    function: str,
    *arguments: object,
    device: int | None = None,
    log: Path | None = None,
    abandoned: Callable[[], bool] = lambda: False,
) -> Any:
    """Call a function in a new process, and wait for its result.

    Args:
        function: "module:name", so that the caller need not import it.
        arguments: The function's arguments, which are pickled, as its result is.
        device: The GPU that the function will use. With -1 the process sees no GPU, since AllenNLP
            would start CUDA just to report on one.
        log: A file to which the process's output is appended.
        abandoned: Polled meanwhile. The process is killed as soon as this returns true.

    Raises:
        Crash: The function raised, or its process died.
    """
    environment = dict(os.environ)
    multiprocessing.set_forkserver_preload(["qafeatures.study.execution.preload"])
    context: Any = multiprocessing.get_context("forkserver" if device in (None, -1) else "spawn")
    if device == -1:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(function, arguments, environment, log, sender))
    with _BOOKKEEPING, _main_module_hidden(), sender:
        process.start()
    reply = None
    try:
        while not wait([receiver, process.sentinel], _POLL_SECONDS):
            if abandoned():
                raise Crash("the study was stopped")
        with suppress(EOFError, OSError):  # it died before or while replying
            reply = receiver.recv() if receiver.poll() else None
        wait([process.sentinel], _EXIT_SECONDS)
    finally:
        receiver.close()
        with _BOOKKEEPING:
            if process.is_alive():
                process.kill()
            process.join()
    if reply is None:
        raise Crash(_describe_exit(process.exitcode or 0))
    succeeded, value = reply
    if not succeeded:
        raise Crash(value)
    return value


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keep a new process from importing the caller's script, which may have no `__main__` guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def describe(error: Exception) -> str:
    """Describe an error in one line. For a bug, also print the traceback."""
    if isinstance(error, UserError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the process ended early, with status {status}"
    hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
    return f"the process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


def _serve(
    function: str,
    arguments: tuple[object, ...],
    environment: dict[str, str],
    log: Path | None,
    sender: Connection,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the starter decides what Ctrl-C ends
    threading.Thread(target=_die_with_starter, daemon=True).start()
    os.environ.update(environment)
    # Under any other method a lock has a name, which a killed process leaves behind.
    multiprocessing.set_start_method("fork", force=True)
    try:
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("ab") as file:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(file.fileno(), stream.fileno())
        reply = True, pkgutil.resolve_name(function)(*arguments)
    except Exception as error:
        reply = False, describe(error)
    sender.send(reply)


def _die_with_starter() -> None:
    if starter := multiprocessing.parent_process():
        starter.join()
        for child in multiprocessing.active_children():
            child.kill()
        os._exit(1)
