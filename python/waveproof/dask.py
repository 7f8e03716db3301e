"""Spreads the validation of a test suite over a Dask cluster. It needs the extra `waveproof[dask]`.

Each task is one shard of the suite. Dask runs a task again if its worker is lost, and the shards are merged only if
each is there exactly once, and all have seen the same tests.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from distributed import Client, as_completed

from . import _commands
from ._commands import Flag, Result, Word

# Shards differ much in cost, so a thread should get several. Each reads all the tests first, so not too many.
_SHARDS_PER_THREAD = 8
# How often a shard is tried again after its own process has failed, as when the machine ran out of memory.
_RETRIES = 2


def _shard(paths: list[str], flags: dict[str, Flag]) -> tuple[str, str]:
    result = _commands.validate(*paths, **flags)
    return json.dumps(result.data), result.messages


def validate(
    client: Client,
    *paths: str | os.PathLike[str],
    shards: int | None = None,
    junit: Word | None = None,
    progress: Callable[[int, int], object] | None = None,
    **flags: Flag,
) -> Result:
    """Gives what `waveproof.validate` gives for folders of tests, with the work done by the workers of `client`.

    Every worker needs this package, and the tests and the command in `llc` under the same paths. `junit` is written
    on this machine. `progress` hears how many shards are done, and of how many.
    """
    if "shard" in flags:
        raise TypeError("the shards are chosen here; give their number as `shards`")
    # Dask has no types for these calls.
    cluster: Any = client
    finished: Any = as_completed
    count = _SHARDS_PER_THREAD * max(sum(cluster.nthreads().values()), 1) if shards is None else shards
    if count < 1:
        raise ValueError("`shards` must be at least 1")
    # A worker has a current folder of its own, and a core for each of its threads.
    tests = [os.path.abspath(path) for path in paths]
    own: dict[str, Flag] = {"jobs": 1, **flags}
    for name in ("known", "cache"):
        if isinstance(path := own.get(name), str | os.PathLike):
            own[name] = os.path.abspath(path)
    futures = [
        cluster.submit(_shard, tests, {**own, "shard": f"{index}/{count}"}, pure=False, retries=_RETRIES)
        for index in range(1, count + 1)
    ]
    files: list[Path] = []
    warnings: dict[str, None] = {}
    with tempfile.TemporaryDirectory() as folder:
        try:
            for future in finished(futures):
                document, messages = future.result()
                # Once it is here, the loss of its worker need not make Dask compute it again.
                future.release()
                files.append(Path(folder, f"{len(files)}.json"))
                files[-1].write_text(document)
                warnings |= dict.fromkeys(line for line in messages.splitlines(True) if line.startswith("warning"))
                if progress:
                    progress(len(files), count)
        finally:
            cluster.cancel(futures)
        merged = _commands.validate(*files, merge=True, junit=junit)
    return Result(merged.status, merged.data, "".join(warnings))
