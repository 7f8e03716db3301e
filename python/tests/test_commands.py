import json
import subprocess
import sys

import pytest

import waveproof


def test_optimize_takes_text():
    text = "v_lshlrev_b32 v3, v1, v0\nv_add_nc_u32 v4, v3, v2"
    assert waveproof.optimize("rdna3", text, live_out="v4")["assembly"] == "v_lshl_add_u32 v4, v0, v1, v2\n"


def test_a_review_is_false_for_a_difference_and_names_stay_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.ll").write_text("define i32 @f(i32 %a) {\n%r = add i32 %a, %a\nret i32 %r\n}")
    for name, code in [("a.s", "v_add_nc_u32 v0, v0, v0"), ("--b.s", "v_lshlrev_b32 v0, 2, v0")]:
        (tmp_path / name).write_text(f"f:\n{code}\ns_setpc_b64 s[30:31]")
    result = waveproof.review(tmp_path / "a.s", "--b.s", ir="f.ll", arch="gfx1100")
    assert (bool(result), result.status, result["results"][0]["verdict"]) == (False, 1, "refuted")
    assert waveproof.review("a.s", "--b.s", ir="f.ll", arch="gfx1100", assume=["%a < 2", "%a != 1"])


def test_validate_takes_a_file_or_a_folder(llc, tmp_path):
    (tmp_path / "f.ll").write_text("define i32 @f(i32 %a) {\n%r = add i32 %a, %a\nret i32 %r\n}")
    command = f"{llc} -mcpu=gfx1100"
    assert [entry["rule"] for entry in waveproof.validate(tmp_path / "f.ll", llc=command)["results"]] == ["f"]
    result = waveproof.validate(tmp_path, llc=command, against=f"{command} -global-isel", no_cache=True)
    assert (bool(result), result["summary"]["equal"]) == (True, 1)


def test_show_and_diff():
    assert waveproof.show("gfx1100", "v_add_f32")["instructions"][0]["opcode"] == 3
    renamed = waveproof.diff("rdna3", "rdna4", "v_min_f32")["comparisons"][0]["renamed"]
    assert renamed[0]["new_name"] == "v_min_num_f32"


def test_a_launch_file_is_run(clang, tmp_path):
    code = clang("kernel void k(global int *p) { *p = 7; }")
    (tmp_path / "want.bin").write_bytes((7).to_bytes(4, "little"))
    buffer = {"kind": "buffer", "type": "i32", "expected": "want.bin"}
    (tmp_path / "launch.json").write_text(json.dumps({"grid": [1], "workgroup": [1], "args": [buffer]}))
    assert waveproof.run(code, tmp_path / "launch.json")["checked"][0]["matches"]


def test_hazards_are_found_and_mended(tmp_path):
    (tmp_path / "k.s").write_text("ds_read_b32 v1, v0\nv_mov_b32 v2, v1\n")
    result = waveproof.hazards(tmp_path / "k.s", arch="gfx942")
    assert (bool(result), [finding["kind"] for finding in result["findings"]]) == (False, ["wait"])
    assert "s_waitcnt lgkmcnt(0)" in waveproof.hazards(tmp_path / "k.s", arch="gfx942", fix=True)["assembly"]


def test_bad_input_raises_with_its_cause():
    with pytest.raises(waveproof.CommandError, match="`v_frob` is no instruction"):
        waveproof.command("asm", arch="rdna3", stdin="v_frob")


def test_the_package_has_the_command():
    done = subprocess.run([sys.executable, "-m", "waveproof", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"waveproof {waveproof.__version__}\n")
