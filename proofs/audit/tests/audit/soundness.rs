//! No rung proves what is false.

use std::time::Duration;

use fastrand::Rng;
use waveproof_audit::mutants::{Audit, prover_with};
use waveproof_prover::{Comparison, Program, Rung, Side};
use waveproof_rewrites::rules;
use waveproof_semantics::{Arch, Mode};

/// Running out of time proves nothing, so it cannot fail these tests. They count decisions so as not to pass on it.
const TIMEOUT: Duration = Duration::from_millis(500);

#[test]
fn no_rung_proves_a_mutant_that_the_emulator_tells_apart() {
    let mut audit = Audit::default();
    for (seed, rule) in (0..).zip(&rules::library().unwrap()).step_by(6) {
        audit.rule(rule, seed, 1, TIMEOUT).unwrap();
    }
    assert_eq!(audit.wrongly_proved, [""; 0]);
    assert!(audit.told_apart >= 20 && audit.refutations >= audit.told_apart, "{audit:?}");
}

/// Groups of instructions with the same operands. V is a VGPR, S an SGPR, M a mask and K a small constant.
const GROUPS: [&str; 8] = [
    "v_add_nc_u32 v_sub_nc_u32 v_and_b32 v_or_b32 v_xor_b32 v_min_u32 v_max_i32 v_lshlrev_b32 v_mul_u32_u24: V, V, V",
    "v_lshrrev_b32 v_ashrrev_i32 v_lshlrev_b32 v_and_b32 v_mul_lo_u32: V, K, V",
    "v_add_f16 v_mul_f16 v_max_f16: V.l, V.l, V.l",
    "v_cmp_lt_u32 v_cmp_gt_u32 v_cmp_eq_u32 v_cmp_ne_u32: M, V, V",
    "s_and_b32 s_or_b32 s_xor_b32 s_and_not1_b32: M, M, M",
    "v_cndmask_b32: V, V, V, M",
    "s_add_u32 s_sub_u32 s_cselect_b32 s_lshl_b32: S, S, S",
    "v_mov_b32_dpp v_not_b32_dpp: V, V row_shr:1 row_mask:0xf bank_mask:0xf",
];

fn instruction(random: &mut Rng, group: usize) -> String {
    let (mnemonics, operands) = GROUPS[group].split_once(':').unwrap();
    let mnemonic = random.choice(mnemonics.split(' ').collect::<Vec<_>>()).unwrap();
    let operand = |c: char| match c {
        'V' => format!("v{}", random.u8(..3)),
        'S' | 'M' => format!("s{}", random.u8(..3)),
        'K' => random.u8(..33).to_string(),
        _ => c.to_string(),
    };
    format!("{mnemonic}{}", operands.chars().map(operand).collect::<String>())
}

/// Other ways of writing an instruction with the operands D, A and B. Some are not quite the same.
const RESPELLINGS: [(&str, &str); 10] = [
    ("v_add_nc_u32", "v_mad_u32_u24 D, A, 1, B"),
    ("v_sub_nc_u32", "v_not_b32 v9, B \n v_add3_u32 D, A, v9, 1"),
    ("v_and_b32", "v_bfi_b32 D, A, B, 0"),
    ("v_or_b32", "v_bfi_b32 D, A, -1, B"),
    ("v_min_u32", "v_med3_u32 D, A, 0, B"),
    ("v_lshrrev_b32", "v_alignbit_b32 D, 0, B, A"),
    ("v_mul_f16", "v_fma_f16 D, B, A, neg(0)"),
    ("v_cmp_lt_u32", "v_sub_co_u32 v9, D, A, B"),
    ("v_cmp_eq_u32", "v_xor_b32 v9, A, B \n v_cmp_gt_u32 D, 1, v9"),
    ("s_and_b32", "s_nand_b32 D, A, B \n s_not_b32 D, D"),
];

fn respelled(line: &str) -> Option<String> {
    let (mnemonic, operands) = line.split_once(' ')?;
    let (_, pattern) = RESPELLINGS.iter().find(|(name, _)| *name == mnemonic)?;
    Some(
        "DAB"
            .chars()
            .zip(operands.split(", "))
            .fold((*pattern).to_owned(), |text, (name, operand)| text.replace(name, operand)),
    )
}

/// A change that is often harmless: respelling, exchanging two sources or two instructions, or replacing one.
fn changed(random: &mut Rng, mut lines: Vec<String>) -> Vec<String> {
    if lines.iter().any(|line| respelled(line).is_some()) && random.u8(..4) != 0 {
        return lines.into_iter().map(|line| respelled(&line).unwrap_or(line)).collect();
    }
    let index = random.usize(1..lines.len());
    let mut operands: Vec<&str> = lines[index].split(", ").collect();
    match random.u8(..5) {
        0..3 if operands.len() > 2 => {
            operands.swap(1, 2);
            lines[index] = operands.join(", ");
        }
        3 => lines.swap(index - 1, index),
        _ => lines[index] = instruction(random, 0),
    }
    lines
}

#[test]
fn each_rung_alone_agrees_with_the_exact_encoding_on_random_sequences() {
    let (mut random, target, semantics) =
        (Rng::with_seed(7), Arch::Rdna3.into(), waveproof_snapshots::semantics(Arch::Rdna3));
    let (mut proofs, mut refutations) = (0, 0);
    for _ in 0..50 {
        let groups: Vec<usize> = (0..3).map(|_| random.usize(..GROUPS.len())).collect();
        let before: Vec<String> = groups.into_iter().map(|group| instruction(&mut random, group)).collect();
        let texts = [before.join("\n"), changed(&mut random, before).join("\n")];
        let [before, after] = texts.each_ref().map(|text| Program::parse(target, "random", text).unwrap());
        let mut comparison = Comparison::new(target, Mode::STANDARD);
        comparison.equality.any_nan = random.bool();
        comparison.dead.push(waveproof_semantics::ir::Reg::Vgpr(9));
        comparison.allow_no_effect = true;
        let verdict = |&rung: &Rung| {
            let report = prover_with(&[rung], TIMEOUT).compare(
                &comparison,
                &Side::new(semantics, &before),
                &Side::new(semantics, &after),
            );
            (rung, report.unwrap().verdict.name())
        };
        let verdicts: Vec<(Rung, &str)> = Rung::ALL.iter().map(verdict).collect();
        let count = |name: &str| verdicts.iter().filter(|(_, verdict)| *verdict == name).count();
        assert!(count("proved") == 0 || count("refuted") == 0, "{texts:#?}\n{verdicts:?}");
        proofs += usize::from(
            verdicts.contains(&(Rung::Exact, "proved")) && !verdicts.contains(&(Rung::Identical, "proved")),
        );
        refutations += usize::from(verdicts.contains(&(Rung::Exact, "refuted")));
    }
    assert!(proofs >= 3 && refutations >= 3, "the exact encoding decided only {proofs} and {refutations}");
}
