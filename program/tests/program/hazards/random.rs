//! Random code: the walk agrees with the scoreboard, and mending leaves nothing to find.

use waveproof_program::Function;
use waveproof_program::hazards::{Assume, Checker, mend_text, rework};
use waveproof_semantics::{Arch, Target};

use super::{findings, functions, text};
use crate::counters::first_clash;

/// The names are CDNA's, which RDNA knows as aliases.
const LINES: [&str; 11] = [
    "global_load_dword V, V, s[8:9]",
    "flat_load_dword V, v[8:9]",
    "global_store_dword V, V, s[8:9]",
    "ds_read_b32 V, V",
    "ds_write_b32 V, V",
    "s_load_dword S, s[8:9], 0",
    "v_add_f32 V, S, V",
    "v_rcp_f32 V, V",
    "v_readfirstlane_b32 S, V",
    "s_mov_b32 S, S",
    "v_mov_b32_dpp V, V row_shr:1 row_mask:0xf bank_mask:0xf",
];

fn line(random: &mut fastrand::Rng, arch: Arch) -> String {
    let counters = waveproof_program::hazards::Counters::of(arch);
    if random.u8(..3) == 0 {
        let counter = counters.table()[random.usize(..counters.table().len())].counter;
        let wait = counters.instructions([(counter, random.u8(..3))].into_iter().collect());
        return waveproof_encoding::codec(arch).print(&wait[0]);
    }
    let template = LINES[random.usize(..LINES.len())].chars();
    let mut filled = |letter: char| match letter {
        'V' | 'S' => format!("{}{}", letter.to_ascii_lowercase(), random.u8(..6)),
        _ => letter.into(),
    };
    String::from_iter(template.map(&mut filled))
}

#[test]
fn on_straight_code_the_walk_finds_what_the_scoreboard_does() {
    let (mut random, mut clashes) = (fastrand::Rng::with_seed(1), 0);
    for &arch in Arch::ALL.iter().cycle().take(1000) {
        let lines = Vec::from_iter((0..8).map(|_| line(&mut random, arch))).join(" | ");
        let first = findings(arch, &lines, Assume::default()).into_iter().find(|it| it.is_wait());
        let clash = first_clash(arch, &text(&lines));
        assert_eq!(first.map(|it| it.second.index + 1), clash.as_ref().map(|it| it.1), "{arch}: {lines}");
        clashes += usize::from(clash.is_some());
    }
    assert!((200..900).contains(&clashes), "{clashes}");
}

#[test]
fn mended_code_is_clean_and_so_is_reworked_code() {
    let mut random = fastrand::Rng::with_seed(2);
    for target in Vec::from_iter(Target::all()).into_iter().cycle().take(400) {
        let block = |number| {
            let lines = Vec::from_iter((0..random.usize(1..7)).map(|_| line(&mut random, target.arch())));
            format!(".L{number}: {} | s_cbranch_scc0 .L{}", lines.join(" | "), random.u8(..4))
        };
        let lines = Vec::from_iter((0..4).map(block)).join(" | ");
        let mended = mend_text(target, &text(&lines), Assume::default()).unwrap().replace('\n', "|");
        assert_eq!(findings(target, &mended, Assume::default()), [], "{target}: {lines}");
        let mut again = Function::default();
        let slots = rework(target, &functions(target, &lines)[0], Assume::default(), |_| true).unwrap();
        again.instructions = slots.into_iter().map(|slot| slot.placed).collect();
        let checked = Checker::new(target, &[again], Assume::default()).check();
        assert_eq!((checked.findings, checked.unchecked), (vec![], vec![]), "{target}: {lines}");
    }
}
