"""Tests as a user of Triton writes them. `test_triton.py` runs them under the plug-in."""

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import waveproof
import waveproof.triton


@triton.jit
def copy(source, target, stride, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at * stride, mask=at < count), mask=at < count)


def test_a_view_reaches_its_storage_and_no_further():
    whole, out = torch.arange(40.0).reshape(8, 5), torch.zeros(9)
    copy[(1,)](whole[:, 3], out, 5, 8, 16)
    assert torch.equal(out[:8], whole[:, 3])
    with pytest.raises(waveproof.Fault, match=r"offset 172 of the memory that argument 0 `source` points") as caught:
        copy[(1,)](whole[:, 3], out, 5, 9, 16)
    assert caught.value.source == [(__file__, 16)]


def test_tensors_for_a_gpu_are_copies_on_the_cpu():
    given = torch.ones(4)
    moved = [given.cuda(), given.to("cuda:0"), given.to(device=torch.device("cuda")), torch.ones(4, device="cuda")]
    for target in moved:
        copy[(1,)](torch.zeros(4), target, 5, 1, 16)
    torch.cuda.synchronize()
    assert given.sum() == 4 and all(target.is_cuda and target.sum() == 3 for target in moved)


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_autotuning_runs_each_configuration_of_a_product(chip):
    tried = set()
    configs = [triton.Config({"K": k}, pre_hook=lambda given: tried.add(given["K"])) for k in (16, 64)]

    @triton.autotune(configs, key=[])
    @triton.jit
    def product(a, b, c, K: tl.constexpr):
        sides, inner = tl.arange(0, 32), tl.arange(0, K)
        total = tl.zeros((32, 32), tl.float32)
        for start in range(0, 128, K):
            left = tl.load(a + sides[:, None] * 128 + start + inner)
            total = tl.dot(left, tl.load(b + (start + inner[:, None]) * 32 + sides), total)
        tl.store(c + sides[:, None] * 32 + sides, total)

    waveproof.triton.use(chip)
    a, b, c = torch.randn(32, 128).half(), torch.randn(128, 32).half(), torch.empty(32, 32)
    compiled = product[(1,)](a, b, c)
    torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-4, atol=1e-4)
    assert tried == {16, 64} and ("v_mfma" if chip == "gfx942" else "v_wmma") in compiled.asm["amdgcn"]


def test_printing_and_assertions(capsys):
    @triton.jit(debug=True)
    def check(values):
        value = tl.load(values + tl.arange(0, 32))
        tl.device_print("value", value)
        tl.device_assert(value < 30, "too large")

    with pytest.raises(waveproof.Fault, match=r"trapped: .*too large") as caught:
        check[(1,)](torch.arange(32, dtype=torch.int32), num_warps=1)
    assert caught.value.kind == "trapped" and "pid (0, 0, 0) idx (17) value: 17\n" in capsys.readouterr().out


def test_the_sanitizer_finds_a_race_between_programs(monkeypatch):
    monkeypatch.setenv("WAVEPROOF_SANITIZE", "1")
    cells = torch.arange(100.0)
    copy[(1,)](cells, torch.zeros(8), 5, 8, 16)
    with pytest.raises(waveproof.Findings, match=r"(?s)two workgroups reach .* `source`.*triton_kernels.py:16"):
        copy[(2,)](cells, cells, 5, 8, 16)


def test_a_table_of_pointers_reaches_other_tensors():
    @triton.jit
    def gather(table, out):
        row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        tl.store(out + tl.program_id(0), tl.load(row))

    rows, out = [torch.full((3,), float(value)) for value in (4, 5)], torch.zeros(2)
    gather[(2,)](torch.tensor([row.data_ptr() for row in rows]), out)
    assert out.tolist() == [4, 5]


def test_tuples_descriptors_and_narrow_scalars():
    @triton.jit
    def affine(tile, out, terms, factor: tl.float16):
        values = tile.load([0, 0]) * factor + terms[0] + terms[1][0]
        tl.store(out + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8), values)

    given, out = torch.arange(24.0).reshape(3, 8), torch.zeros(4, 8)
    affine[(1,)](TensorDescriptor.from_tensor(given, [4, 8]), out, (-7, (0.5,)), 1.5)
    assert torch.equal(out, torch.cat([given, torch.zeros(1, 8)]) * 1.5 - 6.5)


def test_a_kernel_stops_at_a_line_of_python():
    given, out = torch.arange(1.0, 41), torch.zeros(8)
    with waveproof.Debugger(lambda: copy[(1,)](given, out, 5, 8, 16)) as debugger:
        assert debugger.run_to("triton_kernels.py:16").site.source[-1] == (__file__, 16) and not out.any()
        debugger.finish()
    assert torch.equal(out, given[::5])
