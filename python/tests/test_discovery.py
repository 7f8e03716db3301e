import pytest

import waveproof


def test_a_discovered_rule_is_proved(tmp_path):
    code = "v_or_b32 v2, v0, v1\nv_and_b32 v3, v0, v1\nv_sub_nc_u32 v4, v2, v3\n"
    (tmp_path / "a.s").write_text(code)
    (found,) = waveproof.discover(tmp_path, text=code, arch="rdna4", no_cache=True, deadline=600, timeout=60)["rules"]
    assert "v_xor_b32 %d, %a, %b" in found["rule"]
    assert (found["occurrences"], found["place"]["line"]) == (2, 3)
    assert all(waveproof.prove(found["rule"]))
    with pytest.raises(waveproof.CommandError, match="--arch is needed"):
        waveproof.discover(text=code)


def test_a_suggestion_mends_a_rule():
    rule = "rule r {{\n{}\nv_and_b32 %d, 0xff, %a\n=>\nv_mov_b32 %d, %a\n}}"
    result = waveproof.suggest(rule.format(""), arch="cdna3", no_cache=True, timeout=300)
    assert not result
    assert result["results"][0]["suggestion"] == "%a < 256"
    assert all(waveproof.prove(rule.format("assume %a < 256"), arch="cdna3"))
