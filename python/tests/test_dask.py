import os
import shlex
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import waveproof

if "CI" not in os.environ:
    pytest.importorskip("distributed")

import psutil
from distributed import Client, LocalCluster

import waveproof.dask

FILES, FUNCTIONS = 6, 2
# Damages every multiply by 8. The first time that it meets `f3_0`, it says who started it, and hangs.
COMPILER = """
ir=$(cat)
if echo "$ir" | grep -q @f3_0 && mkdir "$0.once" 2>&-; then
    echo $PPID > "$0.once/new" && mv "$0.once/new" "$0.once/parent"
    sleep 120
fi
echo "$ir" | "$@" | sed 's/v0, 3, v0/v0, 4, v0/'
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    folder = str(tmp_path_factory.mktemp("dask"))
    settings = {"scheduler_kwargs": {"dashboard": False, "local_directory": folder}, "local_directory": folder}
    with LocalCluster(n_workers=2, threads_per_worker=1, **here, **settings) as cluster, Client(cluster) as client:
        yield client


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def verdicts(result):
    return [(entry["file"], entry["rule"], entry["verdict"]) for entry in result["results"]]


def test_a_killed_worker_loses_no_verdict_and_doubles_none(client, llc, tmp_path):
    tests, script = tmp_path / "tests", tmp_path / "llc.sh"
    tests.mkdir()
    script.write_text(COMPILER)
    for file in range(FILES):
        body = "define i32 @f{0}_{1}(i32 %a) {{\n%r = shl i32 %a, {2}\nret i32 %r\n}}\n"
        text = "".join(body.format(file, index, 2 + index) for index in range(FUNCTIONS))
        (tests / f"{file}.ll").write_text(f"; RUN: llc -mcpu=gfx1100 < %s\n; RUN: opt -S %s\n{text}")
    flags = {"llc": f"sh {shlex.quote(str(script))} {llc}", "against": llc, "no_cache": True, "llc_timeout": 300}
    workers, steps = set(client.run(os.getpid).values()), []

    def kill():
        wait_for((tmp_path / "llc.sh.once/parent").exists)
        shard = psutil.Process(int((tmp_path / "llc.sh.once/parent").read_text()))
        assert shard.ppid() in workers
        os.kill(shard.ppid(), signal.SIGKILL)
        wait_for(lambda: has_ended(shard))

    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill)
        spread = waveproof.dask.validate(
            client, tests, shards=4, junit=tmp_path / "r.xml", progress=lambda *step: steps.append(step), **flags
        )
        killing.result()
    expected = [
        (str(tests / f"{file}.ll"), f"f{file}_{index}", ["proved", "refuted"][index])
        for file in range(FILES)
        for index in range(FUNCTIONS)
    ]
    alone = waveproof.validate(tests, **flags)
    assert verdicts(spread) == verdicts(alone) == expected
    assert (spread.status, spread["skipped"], spread["groups"]) == (1, alone["skipped"], alone["groups"])
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert len(ElementTree.parse(tmp_path / "r.xml").findall(".//failure")) == FILES


def test_bad_input_on_a_worker_is_raised_here(client, tmp_path):
    with pytest.raises(waveproof.CommandError, match=r"has no \.ll file"):
        waveproof.dask.validate(client, tmp_path, llc="llc", shards=1)
    with pytest.raises(TypeError, match="`shards`"):
        waveproof.dask.validate(client, tmp_path, llc="llc", shard="1/2")
    with pytest.raises(ValueError, match="at least 1"):
        waveproof.dask.validate(client, tmp_path, llc="llc", shards=0)
