"""Keeps the prover in processes of its own. Run as a script, this file is one of them.

The prover forks Z3's workers and cannot be cancelled midway. In a process group of its own, all of it ends at once on
Ctrl-C, and the caller, with its threads and its arrays, is never forked. A process answers one line of JSON with
another, and is used again. With more arguments, it runs the `waveproof` command once.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib.util
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any

_Process = subprocess.Popen[bytes]
_idle: list[_Process] = []


def _start(extension: str, *arguments: str) -> _Process:
    command, pipe = [sys.executable, "-I", "-S", __file__, extension, *arguments], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe if arguments else None, process_group=0)


def run(arguments: list[str], stdin: bytes) -> tuple[int, bytes, bytes]:
    """Runs the command in a new process, and gives its exit code, its output and its messages."""
    from . import _native

    process = _start(_native.__file__, *arguments)
    try:
        output, messages = process.communicate(stdin)
    finally:
        _end(process)
    return process.returncode, output, messages


def _end(process: _Process) -> None:
    # Until it has been waited for, the group's id is still its own.
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(BrokenPipeError), process:
        pass


def _take(extension: str) -> _Process:
    with contextlib.suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _end(process)
        return process
    return _start(extension)


def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())


def _disown_idle() -> None:
    """The child of a fork starts its own, and must not keep its parent's waiting for the end of their input."""
    for process in _idle:
        process.returncode = 0
    _end_idle()


def ask(function: str, question: Mapping[str, object]) -> Any:
    """Calls a function of the extension module in another process."""
    from . import _native
    from ._errors import Error, ProofError

    request = json.dumps([function, question]).encode() + b"\n"
    process = _take(_native.__file__)
    assert process.stdin and process.stdout
    try:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(request)
            process.stdin.flush()
        reply = process.stdout.readline()
    except BaseException:
        _end(process)
        raise
    if not reply.endswith(b"\n"):
        _end(process)
        raise Error(f"the prover's process ended without an answer, with status {process.returncode}")
    _idle.append(process)
    kind, answer = json.loads(reply)
    if kind != "answer":
        raise {"type": TypeError, "question": ProofError}.get(kind, Error)(answer)
    return answer


def _load(extension: str) -> Any:
    # By its path, because the caller's sys.path is not ours.
    spec = importlib.util.spec_from_file_location("_native", extension)
    assert spec and spec.loader
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    return native


def _serve(native: Any) -> None:
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            requests.put(line)
        # The caller has gone, perhaps in the middle of a proof. The group is this process and its Z3 workers.
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, question = json.loads(requests.get())
        try:
            reply = ["answer", json.loads(getattr(native, function)(question))]
        except TypeError as error:
            reply = ["type", f"{error}: {error.__cause__}" if error.__cause__ else str(error)]
        except ValueError as error:
            reply = ["question", str(error)]
        except BaseException as error:  # which is what a panic is
            reply = ["other", f"the prover failed: {error!r}"]
        print(json.dumps(reply), flush=True)


def _end_with(caller: int) -> None:
    """A command may run for hours, which is for nothing once its caller has been killed."""
    while os.getppid() == caller:
        time.sleep(0.5)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    if sys.argv[2:]:
        threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
        sys.exit(_load(sys.argv[1]).command(sys.argv[1], sys.argv[2:]))
    _serve(_load(sys.argv[1]))
else:
    atexit.register(_end_idle)
    os.register_at_fork(after_in_child=_disown_idle)
