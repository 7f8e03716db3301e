//! The table of counters, along one path. The expectations are those of the manuals' sections on data dependencies.

use waveproof_encoding::codec;
use waveproof_program::hazards::{Counter, Counters, Scoreboard, Wait};
use waveproof_semantics::{Arch, Target};

/// The first line that runs too early, the line that it needed, and the wait that was missing.
pub(crate) fn first_clash(arch: Arch, text: &str) -> Option<(usize, usize, String)> {
    let mut board = Scoreboard::new(arch);
    for (line, text) in (1..).zip(text.lines()) {
        let instruction = crate::instruction(arch, text);
        let effects = waveproof_snapshots::semantics(arch).effects(&instruction, Target::from(arch).wave());
        board.wait(&instruction, &effects, drop);
        if let Some((first, _)) = board.clash(&instruction, &effects) {
            return Some((first.tag, line, first.wait().to_string()));
        }
        board.issue(&instruction, &effects, line);
    }
    None
}

#[test]
fn loads_of_one_kind_complete_in_order() {
    let text = "global_load_b32 v0, v[4:5], off\nglobal_load_b32 v1, v[4:5], off\ns_waitcnt vmcnt(1)\nv_mov_b32 v9, v0";
    assert_eq!(first_clash(Arch::Rdna3, text), None);
    assert_eq!(first_clash(Arch::Rdna3, &text.replace("v9, v0", "v9, v1")), Some((2, 4, "vmcnt(0)".into())));
    assert_eq!(first_clash(Arch::Rdna3, &text.replace("(1)", "(2)")), Some((1, 4, "vmcnt(1)".into())));
}

#[test]
fn scalar_loads_complete_in_any_order() {
    let text = "s_load_b32 s0, s[4:5], 0\ns_load_b32 s1, s[4:5], 4\ns_wait_kmcnt 1\ns_mov_b32 s2, s0";
    assert_eq!(first_clash(Arch::Rdna4, text), Some((1, 4, "kmcnt(0)".into())));
    assert_eq!(first_clash(Arch::Rdna4, &text.replace("kmcnt 1", "kmcnt 0")), None);
    let mixed = "ds_read_b32 v0, v1\ns_load_dword s0, s[4:5], 0\ns_waitcnt lgkmcnt(1)\nv_mov_b32 v2, v0";
    assert_eq!(first_clash(Arch::Cdna3, mixed), Some((1, 4, "lgkmcnt(0)".into())));
}

#[test]
fn every_wait_is_written_as_it_is_read() {
    for &arch in Arch::ALL {
        let counters = Counters::of(arch);
        for &counter in Counter::ALL {
            for count in 0..counters.limit(counter) {
                let wait = Wait::NONE.with(counter, Some(count));
                let [instruction] = counters.instructions(wait)[..] else { panic!("{arch}: {wait}") };
                assert_eq!(counters.wait(&instruction), wait, "{arch}");
                let mut text = String::new();
                codec(arch).print_to(&mut text, &instruction, None);
                assert!(text.contains(counter.name()), "{arch}: {wait} is written {text}");
            }
        }
        assert!(counters.table().iter().all(|row| counters.rows(row.traffic).contains(row)), "{arch}");
    }
}
