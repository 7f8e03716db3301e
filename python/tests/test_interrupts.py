"""Each call here would work for minutes or for ever. It ends only if another thread gets to send Ctrl-C."""

import contextlib
import faulthandler
import os
import signal
import threading

import pytest

import waveproof as wp
from waveproof import _prover

ENDLESS = "again: s_branch again"
# Only the factors of 2654435761 * 4294967291 tell this from 0.
FACTORING = f"""v_mul_lo_u32 v2, v0, v1
    v_mul_hi_u32 v3, v0, v1
    v_xor_b32 v2, {2654435761 * 4294967291 & 0xFFFFFFFF:#x}, v2
    v_xor_b32 v3, {2654435761 * 4294967291 >> 32:#x}, v3
    v_or_b32 v2, v2, v3
    v_min_u32 v2, 1, v2"""


@contextlib.contextmanager
def interrupted():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    faulthandler.dump_traceback_later(120, exit=True)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGINT, before)


def test_a_launch():
    with interrupted():
        wp.Kernel.from_code("rdna3", ENDLESS).launch(8, 32, budget=1 << 62)


def test_a_wave():
    wave = wp.Wave("rdna3", "again: s_add_u32 s0, s0, 1\ns_addc_u32 s1, s1, 0\ns_branch again")
    with interrupted():
        wave.run(budget=1 << 62)
    assert wave["s[0:1]"] > 0 and not wave.ended


def test_a_proof_and_its_process():
    assert wp.equiv("rdna3", "v_mov_b32 v0, 0", "v_and_b32 v0, 0, v1")
    process = _prover._idle[-1]
    with interrupted():
        wp.equiv("rdna3", FACTORING, "v_mov_b32 v2, 1", live_out="v2", timeout=600)
    assert process.returncode == -signal.SIGKILL
    assert wp.equiv("rdna3", "v_mov_b32 v0, 0", "v_and_b32 v0, 0, v1")
