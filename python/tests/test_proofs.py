import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import waveproof as wp

MASK = "v_bfm_b32 v3, v1, 0\nv_and_b32 v2, v0, v3"
RULES = """
rule double for rdna3, rdna4 {
    v_add_nc_u32 %d, %a, %a
  =>
    v_lshlrev_b32 %d, 1, %a
}
rule triple for rdna3 {
    expect refuted
    v_add_nc_u32 %d, %a, %a
  =>
    v_lshlrev_b32 %d, 2, %a
}
"""


def extract(suffix):
    return wp.equiv("rdna3", MASK, f"v_bfe_{suffix} v2, v0, 0, v1", live_out="v2")


def test_only_a_proof_is_true():
    xor = "v_or_b32 v2, v0, v1\nv_and_b32 v3, v0, v1\nv_sub_nc_u32 v2, v2, v3"
    proved, refuted = wp.equiv("rdna3", xor, "v_xor_b32 v2, v0, v1", live_out="v2"), extract("i32")
    assert proved and proved.relies_on["solver"] == f"Z3 {wp.Z3_VERSION}"
    assert not refuted and refuted.counterexample["place"] == "v2" and str(refuted).startswith("refuted: ")
    unknown = wp.equiv("rdna3", "s_trap 1", "s_nop 0")
    assert not unknown and unknown.verdict == "unknown" and "s_trap" in unknown.reason


def test_a_counterexample_replays():
    example = extract("i32").counterexample
    registers = {reading["name"]: int(reading["value"], 16) for reading in example["inputs"]}
    for code, side in [(MASK, "before"), ("v_bfe_i32 v2, v0, 0, v1", "after")]:
        assert wp.execute("rdna3", code, registers)["v2"][example["lane"]] == int(example[side]["value"], 16)


@pytest.mark.parametrize(
    ("before", "after", "terms"),
    [
        ("v_and_b32 v0, 255, v1", "v_mov_b32 v0, v1", {"assume": "v1.u32 < 256"}),
        ("v_mov_b32 v0, s2\nv_mov_b32 v1, 1", "v_mov_b32 v0, s2", {"live_out": "v0, s[2:3]"}),
        ("v_add_f32 v0, v1, v2", "v_add_f32 v0, v2, v1", {"any_nan": True}),
        ("v_mul_f32 v0, 1.0, v1", "v_mov_b32 v0, v1", {"mode": "default", "assume": ["!isNAN(v1.f32)"]}),
    ],
)
def test_terms_reach_the_prover(before, after, terms):
    assert wp.equiv("rdna3", before, after).verdict == "refuted"
    assert wp.equiv("rdna3", before, after, **terms)


@pytest.mark.parametrize(
    ("terms", "error", "words"),
    [
        ({"after": "s_nop 0\nv_nonsense"}, wp.ProofError, "after:2"),
        ({"assume": ["v1.u32 < 1", "v1.u32 > 1"]}, wp.ProofError, "contradict"),
        ({"live_out": "v9"}, wp.ProofError, "neither side reads or writes the live-out `v9`"),
        ({"mode": "speed=1"}, wp.ProofError, "not a mode setting"),
        ({"timeout": float("nan")}, wp.ProofError, "seconds above 0"),
        ({"any_nan": "no"}, TypeError, "any_nan"),
    ],
)
def test_bad_questions_are_errors(terms, error, words):
    with pytest.raises(error, match=words):
        wp.equiv("rdna3", **{"before": MASK, "after": MASK, **terms})


def test_rules():
    reports = wp.prove(RULES, wave=32)
    assert [(report.rule, report.arch, report.verdict, report.as_expected) for report in reports] == [
        ("double", "rdna3", "proved", True),
        ("double", "rdna4", "proved", True),
        ("triple", "rdna3", "refuted", True),
    ]
    with pytest.raises(wp.ProofError, match="no rule applies"):
        wp.prove(RULES, arch="gfx950")


def test_rough_text():
    def rough(text):
        return "\ufeff" + text.replace("\n", " // né\r\n").replace(", ", ",\xa0\t")

    assert wp.assemble("rdna3", rough(MASK)) == wp.assemble("rdna3", MASK)
    assert wp.equiv("rdna3", rough(MASK), rough(MASK))
    assert [report.as_expected for report in wp.prove(rough(RULES), arch="rdna3", wave=32)] == [True, True]


def test_threads_and_forks_get_their_own_answers():
    suffixes, verdicts = ["u32", "i32"] * 2, ["proved", "refuted"] * 2
    with ThreadPoolExecutor(2) as pool:
        assert [report.verdict for report in pool.map(extract, suffixes)] == verdicts
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert [report.verdict for report in pool.map(extract, suffixes)] == verdicts
    assert extract("u32")


def test_the_preset_for_vulkan_frees_float_corners():
    store = "\nglobal_store_b32 v[0:1], v2, off\ns_endpgm"
    sides = ["v_add_f32 v2, 0, v2\nv_mul_f32 v2, v2, v3" + store, "v_mul_f32 v2, v3, v2" + store]
    assert wp.equiv("rdna3", *sides, wave=32).verdict == "refuted"
    assert wp.equiv("rdna3", *sides, wave=32, preset="vulkan").verdict == "proved"
    with pytest.raises(wp.ProofError, match="`metal` is no preset"):
        wp.equiv("rdna3", *sides, preset="metal")
