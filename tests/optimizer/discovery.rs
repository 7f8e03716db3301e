//! `waveproof discover`: what it finds, that `prove` and `optimize` take it, and how it counts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use waveproof::discovery::{Discovered, Discovery};
use waveproof::proofs::{Equivalence, RuleSet, Verdict, prove_rules};
use waveproof::{Arch, Target};
use waveproof_program::{Image, Wave};
use waveproof_prover::Prover;
use waveproof_rewrites::optimize::Optimizer;
use waveproof_rewrites::rules;

use crate::{Bench, code};

/// Long enough that a busy machine does not change a result.
const PATIENCE: Duration = Duration::from_secs(600);
const SUM: &str = "v_and_b32 v2, v0, v1; v_xor_b32 v3, v0, v1; v_add_nc_u32 v4, v2, v3";

fn discovery(arch: Arch) -> Discovery {
    let mut discovery = Discovery::default();
    (discovery.arch, discovery.budget, discovery.prover.timeout) = (Some(arch), PATIENCE, PATIENCE / 20);
    discovery
}

/// Searches some code, and proves the rules as `prove` would, on every target.
#[track_caller]
fn search_with(discovery: &Discovery, text: &str) -> Discovered {
    let found = discovery.search("input", code(discovery.arch.unwrap().into(), text).as_bytes()).unwrap();
    assert!(found.complete, "{found:?}");
    if !found.rules.is_empty() {
        let reports = prove_rules(&found.to_string(), Target::all(), PATIENCE).unwrap();
        assert!(reports.iter().all(|it| matches!(it.report.verdict, Verdict::Proved(_))), "{found}");
        assert_eq!(BTreeSet::from_iter(reports.iter().map(|it| &it.rule)).len(), found.rules.len(), "{found}");
    }
    found
}

/// The library with what was found.
fn bench_with(target: Target, found: &Discovered) -> Bench {
    let all = [rules::parse("found", &found.to_string()).unwrap(), rules::library().unwrap()].concat();
    Bench { target, optimizer: Optimizer::new(target, &all).unwrap() }
}

/// Pieces of code as functions of their own.
fn functions<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(pieces.into_iter().enumerate().map(|(at, piece)| format!(".type f{at},@function; f{at}:; {piece}")))
        .join(";")
}

/// Each identity's code, its shorter form, and the register of its result.
fn identities() -> Vec<(&'static str, &'static str, &'static str)> {
    let pairs = include_str!("identities.txt")
        .lines()
        .filter(|it| !it.starts_with("//"))
        .map(|it| it.split_once(" => ").unwrap());
    let result = |short: &'static str| short.rsplit("; ").next().unwrap().split([' ', ',']).nth(1).unwrap();
    pairs.map(|(long, short)| (long, short, result(short))).collect()
}

/// A third of them are searched here, and all of them in the sweep.
#[test]
fn identities_that_the_library_lacks_are_found_and_used() {
    let (all, plain) = (identities(), Bench::new(Arch::Rdna3));
    let found = search_with(&discovery(Arch::Rdna3), &functions(all.iter().step_by(3).map(|it| it.0)));
    let taught = bench_with(plain.target, &found);
    assert_eq!(all.len(), 30);
    for (index, (long, short, result)) in all.into_iter().enumerate() {
        let [long, short] = [long, short].map(|text| code(plain.target, text));
        let report = Equivalence::new(plain.target).live_out(result).timeout(PATIENCE).check(&long, &short).unwrap();
        assert!(matches!(report.verdict, Verdict::Proved(_)), "{long}{report}");
        assert!(
            plain.with_terms(&plain.terms(result), &long).after.slots > short.lines().count(),
            "the library has\n{long}"
        );
        if index % 3 == 0 {
            assert!(taught.optimize(result, &long).after.slots <= short.lines().count(), "{long}{found}");
        }
    }
}

/// Prints how long each takes alone.
#[test]
#[ignore = "a measurement"]
fn sweep_each_identity() {
    let (mut search, mut count) = (Discovery::default(), 0);
    (search.arch, search.jobs) = (Some(Arch::Rdna3), Some(std::num::NonZeroUsize::MIN));
    for (long, short, result) in identities() {
        let (start, text) = (Instant::now(), code(Arch::Rdna3.into(), long));
        let (found, time) = (search.search("input", text.as_bytes()).unwrap(), start.elapsed());
        let slots = bench_with(Arch::Rdna3.into(), &found).optimize(result, &text).after.slots;
        count += usize::from(slots <= short.split(';').count());
        println!("{time:.2?} to {slots}: {long}");
    }
    println!("{count} found");
    assert!(count >= 27);
}

#[test]
fn constants_become_symbols_and_occurrences_are_counted_and_ranked() {
    let clear = |count| format!("v_lshrrev_b32 v1, {count}, v0; v_lshlrev_b32 v2, {count}, v1");
    let moved = "v_and_b32 v7, v5, v6; s_nop 0; v_xor_b32 v5, v5, v6; v_add_nc_u32 v5, v7, v5";
    let pieces = [&clear(9), SUM, &clear(3), moved, &clear(20)];
    let found = search_with(&discovery(Arch::Rdna4), &functions(pieces));
    let counts =
        Vec::from_iter(found.rules.iter().map(|it| (&*it.name, it.occurrences, it.saving.cycles, it.saving.bytes)));
    assert_eq!(counts, [("and_xor_add_to_or", 2, 2, 8), ("lshrrev_lshlrev_to_and", 3, 1, 0)], "{found}");
    assert_eq!((&*found.rules[0].place.function, found.rules[0].place.line), ("f1", Some(9)));
    let unseen = bench_with(Arch::Rdna4.into(), &found).optimize("v2", &code(Arch::Rdna4.into(), &clear(12)));
    assert_eq!(unseen.assembly, "v_and_b32_e32 v2, 0xfffff000, v0\n");

    let mut again = discovery(Arch::Rdna4);
    again.known = RuleSet::parse("found", &found.to_string()).unwrap();
    let again = search_with(&again, SUM);
    assert!(again.rules.is_empty() && again.known[0].by == ["and_xor_add_to_or"], "{again}");
}

#[test]
fn a_rule_has_the_assumption_that_its_symbols_need() {
    let field = |mask, shift| format!("v_and_b32 v1, {mask}, v0; v_lshrrev_b32 v1, {shift}, v1");
    let found = search_with(&discovery(Arch::Rdna3), &field("0x3f0", 4));
    assert!(found.rules[0].rule.contains("assume "), "{found}");
    let bench = bench_with(Arch::Rdna3.into(), &found);
    let optimized = |text: String| bench.optimize("v1", &code(bench.target, &text));
    assert_eq!(optimized(field("0x7fc00", 10)).assembly, "v_bfe_u32 v1, v0, 10, 9\n");
    let with_a_hole = optimized(field("0x5f0", 4));
    assert!(with_a_hole.reason.is_some() && with_a_hole.notes.is_empty(), "{with_a_hole:?}");
}

#[test]
fn candidates_come_from_the_chips_own_instructions_and_modifiers() {
    let swap =
        "v_lshlrev_b32 v1, 24, v0; v_lshrrev_b32 v2, 24, v0; v_and_b32 v3, 0xffff00, v0; v_or3_b32 v0, v1, v2, v3";
    for (arch, text, wanted) in [
        (Arch::Cdna4, "v_xor_b32 v3, v0, v1; v_or_b32 v3, v3, v2; v_xnor_b32 v0, v3, v1", "v_bitop3_b32 v0"),
        (Arch::Rdna4, "s_lshl_b32 s1, s0, 13; s_ashr_i32 s2, s1, 22; v_fma_f32 v0, s2, v1, v2", "s0, 0xa0009"),
        (Arch::Cdna3, "v_ashrrev_i32 v2, 24, v0; v_min_i32 v0, v2, v1", "src0_sel:BYTE_3"),
        // This chip's long encodings have no literal, so the selector needs a register.
        (
            Arch::Cdna3,
            &format!("s_mov_b32 s0, 0xffff00; {}", swap.replace("0xffff00", "s0")),
            "s_mov_b32 s0, 0x20103\nv_perm",
        ),
        (Arch::Rdna3, "v_max_u32 v2, v0, v1; v_sub_nc_u32 v3, v2, v0; v_add_nc_u32 v0, 0, v3", "clamp"),
    ] {
        let bench = bench_with(arch.into(), &search_with(&discovery(arch), text));
        let result = bench.optimize("v0", &code(bench.target, text));
        assert!(result.assembly.contains(wanted), "{result:?}");
    }
}

#[test]
fn what_other_code_needs_is_kept() {
    let shared = format!("{SUM}; ds_store_2addr_b32 v9, v2, v3 offset1:1; ds_store_b32 v8, v4; s_endpgm");
    let flag = "s_not_b32 s1, s0; s_add_u32 s2, s1, 1; s_cselect_b32 s3, s4, s5; v_add_nc_u32 v0, s2, s3";
    let apart = "v_not_b32 v1, v0; s_mov_b32 exec_lo, s0; v_add_nc_u32 v2, 1, v1";
    let found = search_with(&discovery(Arch::Rdna3), &functions([&shared, flag, apart]));
    assert!(found.rules.iter().all(|it| it.saving.slots <= 1 && it.place.function != "f2"), "{found}");
    assert!(found.rules.iter().all(|it| it.place.function != "f1" || !it.rule.contains("dead scc")), "{found}");
}

#[test]
fn a_float_rule_takes_only_the_liberties_that_it_is_given_and_needs() {
    let (text, mut lenient) = ("v_sub_f32 v2, v0, v1; v_xor_b32 v2, 0x80000000, v2", discovery(Arch::Rdna3));
    assert!(search_with(&lenient, text).rules.iter().all(|it| it.saving.slots == 0));
    (lenient.mode, lenient.any_nan, lenient.any_zero) = ("default".parse().unwrap(), true, true);
    let found = search_with(&lenient, &functions(["v_mul_f32 v2, v0, v1; v_mul_f32 v2, 1.0, v2", SUM]));
    let has = |name: &str, word| {
        found.rules.iter().chain(&found.known).any(|it| it.name.starts_with(name) && it.rule.contains(word))
    };
    assert!(has("mul_mul", "v_mul_f32 %d, %") && !has("mul_mul", "zero any"), "{found}");
    assert!(has("and_xor", "v_or_b32") && !has("and_xor", "mode") && !has("and_xor", " any"), "{found}");
}

#[test]
fn a_candidate_with_a_hazard_is_not_taken() {
    // On this chip a select must wait for the compare before it, so those two cannot replace the four.
    let text = "v_max_u32 v3, v0, v1; v_xor_b32 v3, v3, v0; v_min_u32 v3, 1, v3; v_mul_lo_u32 v4, v3, v2";
    let selects = |arch| search_with(&discovery(arch), text).rules.iter().any(|it| it.rule.contains("v_cndmask"));
    assert_eq!([Arch::Rdna3, Arch::Cdna3].map(selects), [true, false]);
}

/// Prints what the optimizer saves on the files that `WAVEPROOF_CODE` lists, each of which has its chip in its path.
#[test]
#[ignore = "a measurement"]
fn sweep_savings() {
    let (mut benches, mut uses, mut totals) = (BTreeMap::new(), BTreeMap::<String, usize>::new(), [[0; 3]; 2]);
    let (paths, mut counts, mut prover) = (std::env::var("WAVEPROOF_CODE").unwrap(), [0; 3], Prover::default());
    prover.timeout = Duration::from_secs(5);
    for path in paths.split_whitespace() {
        let arch: Arch = path.split(['/', '-']).find_map(|word| word.parse().ok()).unwrap();
        let (bytes, usual) = (std::fs::read(path).unwrap(), waveproof_encoding::codec(arch));
        let text = Image::read(&bytes).map_or_else(|_| waveproof::files::text(&bytes), |image| image.print(usual).text);
        let target = Target::with_wave(arch, Wave::of_text(arch, &text).size()).unwrap();
        let bench = benches.entry(target).or_insert_with(|| Bench::new(target));
        // What a function returns is not known here, so all its numbered registers count.
        let returns = text.contains("s_setpc_b64") || !text.contains("s_endpgm") || text.contains("return to shader");
        let terms = bench.terms(if returns { "v[0:255],s[0:101]" } else { "exec" });
        let Ok(result) = bench.optimizer.optimize(&prover, &terms, path, &text) else {
            counts[2] += 1;
            continue;
        };
        counts[usize::from(result.reason.is_some())] += 1;
        for (total, cost) in totals.iter_mut().zip([result.before, result.after]) {
            *total = [total[0] + cost.cycles, total[1] + cost.slots, total[2] + cost.bytes];
        }
        result.rules.into_iter().for_each(|rule| *uses.entry(rule).or_default() += 1);
    }
    println!(
        "files improved, unchanged and refused: {counts:?}\ncycles, slots and bytes, before and after: {totals:?}"
    );
    println!("files by rule: {uses:?}");
    assert!(totals[1] <= totals[0]);
}

/// The exit code, standard output and standard error.
fn command(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_waveproof"));
    let output =
        command.current_dir(folder).env("WAVEPROOF_CACHE", "cache").args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn the_command_reads_folders_in_shards_and_through_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: &str, text: &str| std::fs::write(folder.path().join(name), code(Arch::Rdna3.into(), text)).unwrap();
    std::fs::create_dir(folder.path().join("in")).unwrap();
    write("in/a.s", SUM);
    write("in/b.S", "v_mov_b32 v1, v0; v_bfrev_b32 v2, v1");
    write("in/c.s", "v_nonsense");
    write("in/notes.txt", "no code");
    let run =
        |flags: &str| command(folder.path(), &format!("discover in --arch gfx1100 --deadline 600 --timeout 60{flags}"));
    let (code, text, report) = run("");
    assert!(
        code == 0 && report.contains("1 new rule and 1 known") && report.contains("passed over in/c.s:1:"),
        "{report}"
    );
    assert!(
        text.contains("// 1 occurrence; saves 2 cycles and 8 bytes at in/a.s:3")
            && text.contains("//     v_bfrev_b32 %d, %a"),
        "{text}"
    );
    assert!(folder.path().join("cache").read_dir().unwrap().count() > 0);
    assert_eq!(run(" --jobs 1").1, text);
    let counts = |flags| {
        let document: Value = serde_json::from_str(&run(flags).1).unwrap();
        ["rules", "known"].map(|key| document[key].as_array().unwrap().len())
    };
    assert_eq!([" --json --shard 1/2", " --json --shard 2/2"].map(counts), [[1, 0], [0, 1]]);

    let (code, text, report) = command(folder.path(), "discover in/a.s --arch rdna3 --deadline 0.000001");
    assert!(code == 0 && text == "version 1\n" && report.contains("the time ran out"), "{report}");
    std::fs::create_dir(folder.path().join("empty")).unwrap();
    write("none.s", "// nothing");
    for (arguments, message) in [
        ("in/c.s --arch rdna3", "in/c.s:1:"),
        ("in/a.s", "in/a.s does not name its chip"),
        ("in", "in/a.s does not name its chip"),
        ("empty --arch rdna3", "empty has no code"),
        ("none.s --arch rdna3", "none.s has no instruction"),
        ("lost.s --arch rdna3", "cannot read lost.s"),
        ("in/a.s --arch rdna3 --live-out w1", "`w1` is not a register"),
        ("in/a.s --arch cdna3 --wave 32", "has no wave32"),
    ] {
        let (code, text, report) = command(folder.path(), &format!("discover {arguments}"));
        assert!(code == 2 && text.is_empty() && report.contains(message), "{arguments}: {report}");
    }
}
