"""Finding a bug in a kernel: who wrote a wrong element, and stopping at a line. Both work under Triton too."""

from __future__ import annotations

import contextvars
import importlib
import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self, TypeAlias

from . import _native
from ._errors import Error
from ._wave import Wave

Fields: TypeAlias = tuple[int, str, list[tuple[str, int]], tuple[int, int, int], int, int | None, str]
# A workgroup, a wave, and ranges of instructions. None stands for any.
Until: TypeAlias = tuple[Sequence[int] | None, int | None, list[tuple[int, int]] | None]

# Who looks at the launches of this thread.
watch: contextvars.ContextVar[Watch | None] = contextvars.ContextVar("watch", default=None)
debugger: contextvars.ContextVar[Debugger | None] = contextvars.ContextVar("debugger", default=None)


@dataclass(frozen=True)
class Site:
    """An instruction as one wave ran it.

    `source` has its file and line, then those of each call that it was inlined at. `lane` is None for a whole wave.
    """

    address: int
    instruction: str
    source: list[tuple[str, int]]
    workgroup: tuple[int, int, int]
    wave: int
    lane: int | None
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


def _numbers(array: Any) -> Any:
    """An array of NumPy or a tensor of PyTorch as an array. NumPy lacks the narrow floats, so those are widened."""
    if hasattr(array, "detach"):
        array = array.detach()
        array = (array.float() if array.is_floating_point() and array.element_size() < 4 else array).numpy()
    return importlib.import_module("numpy").asarray(array)


class Watch:
    """Notes who writes what in the launches of a `with` block, which then run on one thread and unsanitized."""

    def __init__(self) -> None:
        # Each launch's arrays are held, so that no later one gets their addresses.
        self._launches: list[tuple[_native.Writers, object]] = []

    def __enter__(self) -> Self:
        self._token = watch.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        watch.reset(self._token)

    def add(self, writers: _native.Writers, arrays: object) -> None:
        """Takes the record of a launch. Launches call this themselves."""
        self._launches.append((writers, arrays))

    def writer(self, array: Any, *index: int) -> Site | None:
        """Who last wrote an element of an array or a tensor, if any of the launches did."""
        if len(index) != len(array.shape):
            raise IndexError(f"the array has {len(array.shape)} dimensions, and the index has {len(index)}")
        if hasattr(array, "data_ptr"):
            size = array.element_size()
            start, strides = array.data_ptr(), [stride * size for stride in array.stride()]
        else:
            start, size, strides = array.__array_interface__["data"][0], array.itemsize, array.strides
        address = start + sum(
            range(side)[at] * step for at, side, step in zip(index, array.shape, strides, strict=True)
        )
        found = (writers.last(address, size) for writers, _ in reversed(self._launches))
        return next((Site(*fields) for fields in found if fields), None)

    def assert_close(self, got: Any, want: Any, *, rtol: float = 0, atol: float = 0) -> None:
        """Raises AssertionError unless `|got - want| <= atol + rtol * |want|` everywhere, where NaN equals NaN.

        `got` is an array that a kernel has written, or a view of one. It needs NumPy.
        """
        __tracebackhide__ = True
        numpy, values, wanted = importlib.import_module("numpy"), _numbers(got), _numbers(want)
        if wanted.ndim and wanted.shape != values.shape:
            raise AssertionError(f"the shape is {values.shape}, and {wanted.shape} was expected")
        wanted = numpy.broadcast_to(wanted, values.shape)
        is_right = (values == wanted) | ((values != values) & (wanted != wanted))
        if rtol or atol:
            is_right |= numpy.isclose(values, wanted, rtol=rtol, atol=atol)
        if is_right.all():
            return
        with numpy.errstate(all="ignore"):
            errors = numpy.where(is_right, -1, abs(values.astype(numpy.longdouble) - wanted))
        first, worst = (tuple(map(int, numpy.unravel_index(it.argmax(), values.shape))) for it in (~is_right, errors))
        raise AssertionError(
            f"{(~is_right).sum()} of {values.size} elements differ; "
            f"element {list(first)} is {values[first]!s}, and {wanted[first]!s} was expected\n"
            f"  {self.writer(got, *first) or 'no kernel wrote it'}\n"
            f"  the largest error is {errors[worst]:.7g}: element {list(worst)} is {values[worst]!s}, "
            f"not {wanted[worst]!s}"
        )


class Stop:
    """A wave that is about to execute the instruction at `site`.

    Index it by a register's name, as a `Wave`. `lds` is a copy of its workgroup's LDS. Kernels work in place, so the
    arrays show what has been written so far.
    """

    def __init__(self, fields: Fields, wave: _native.Wave, lds: bytes) -> None:
        self.site, self.lds = Site(*fields), lds
        self._wave = Wave.__new__(Wave)
        self._wave._wave = wave

    def __repr__(self) -> str:
        return str(self.site)

    def __getitem__(self, name: str) -> int | list[int]:
        return self._wave[name]

    def floats(self, name: str) -> list[float]:
        """Each lane of a register as an f32, or of a pair as an f64."""
        return self._wave.floats(name)


@dataclass(frozen=True)
class _Goal:
    workgroup: Sequence[int] | None = None
    wave: int | None = None
    place: str | None = None


class _Abandoned(Error):
    """The debugger has been closed before its program ended."""


class Debugger:
    """Calls a function that launches kernels, and stops in them. Use it in a `with` block.

    The function runs on a thread of its own, from the first call of a method on. Each method returns the next `Stop`,
    or None once the function has returned; `result` then has its value. What the function raises is raised again.
    """

    def __init__(self, program: Callable[[], object]) -> None:
        self.stop: Stop | None = None
        self.result: object = None
        self._thread = threading.Thread(target=self._run, args=(program,), daemon=True)
        self._goals: queue.SimpleQueue[_Goal | None] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[Stop | BaseException | None] = queue.SimpleQueue()
        self._goal: _Goal | None = None
        self._has_ended = self._is_closed = False
        # Why no kernel so far has had the place that is asked for, or None once one has.
        self._missed: ValueError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        """Gives up the launch, if it is stopped."""
        self._is_closed = True
        self._goals.put(None)
        if self.stop is not None:
            self._thread.join()
        self.stop, self._has_ended = None, True

    def run_to(
        self, place: str | int | None = None, *, workgroup: int | Sequence[int] | None = None, wave: int | None = None
    ) -> Stop | None:
        """Runs until a wave comes to `FILE:LINE` or to an address, or without a place to its next instruction.

        Waves that might stop run on the plain interpreter, so name a workgroup if the launch is large.
        """
        position = (
            None if workgroup is None else [*([workgroup] if isinstance(workgroup, int) else workgroup), 0, 0][:3]
        )
        return self._go(_Goal(position, wave, hex(place) if isinstance(place, int) else place))

    def step(self) -> Stop | None:
        """Executes one instruction of the stopped wave. At a barrier, the other waves catch up meanwhile."""
        if self.stop is None:
            return self.run_to()
        return self.run_to(workgroup=self.stop.site.workgroup, wave=self.stop.site.wave)

    def step_line(self) -> Stop | None:
        """Steps until the wave is at another line of the kernel's own source. Inlined calls are stepped over."""
        line = self.stop.site.source[-1:] if self.stop else []
        while (stop := self.step()) and line and stop.site.source[-1:] in ([], line):
            pass
        return stop

    def finish(self) -> object:
        """Runs to the end, and returns what the function did."""
        self._go(None)
        return self.result

    def _go(self, goal: _Goal | None) -> Stop | None:
        if self._has_ended:
            return None
        if self._thread.ident is None:
            self._set(goal)
            self._thread.start()
        else:
            self._goals.put(goal)
        self.stop = None
        event = self._events.get()
        self._has_ended = not isinstance(event, Stop)
        if isinstance(event, BaseException):
            raise event
        if event is None and self._missed:
            raise self._missed
        self.stop = event
        return event

    # The rest runs on the program's thread, or on the kernel's.

    def _run(self, program: Callable[[], object]) -> None:
        debugger.set(self)
        try:
            self.result = program()
            self._events.put(None)
        except BaseException as error:
            self._events.put(error)

    def _set(self, goal: _Goal | None) -> None:
        self._goal, self._missed, self._is_found = goal, None, False

    def _until(self, kernel: _native.Kernel) -> Until | None:
        if self._is_closed:
            raise _Abandoned
        if self._goal is None:
            return None
        try:
            ranges = None if self._goal.place is None else kernel.instructions_at(self._goal.place)
        except ValueError as error:
            # A later kernel may have it.
            self._missed = None if self._is_found else error
            return None
        self._missed, self._is_found = None, True
        return self._goal.workgroup, self._goal.wave, ranges

    def attach(self, kernel: _native.Kernel) -> tuple[Until, Callable[..., Until | None]] | None:
        """Where a launch is to stop first, and what it calls there. Launches call this themselves."""

        def stopped(fields: Fields, wave: _native.Wave, lds: bytes) -> Until | None:
            self._events.put(Stop(fields, wave, lds))
            self._set(self._goals.get())
            return self._until(kernel)

        first = self._until(kernel)
        return None if first is None else (first, stopped)
