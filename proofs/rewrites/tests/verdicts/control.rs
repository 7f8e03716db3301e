//! Branches, loops, barriers and memory.

use crate::expect;

const OPEN_LOOP: &str = "unknown: a loop was not shown to end, and no input that was tried differs within 4 rounds";

#[test]
fn both_sides_must_leave_by_the_same_exit() {
    expect("refuted: the exit differs", "rdna3", "s_cbranch_scc1 away => s_cbranch_scc0 away");
    expect("refuted: the exit differs", "rdna3", "s_cbranch_scc1 here => s_cbranch_scc1 there");
    expect("refuted: the exit differs", "rdna3", "s_endpgm => s_nop 0");
    expect("refuted: the exit differs", "rdna3", "s_setpc_b64 s[30:31] => s_setpc_b64 s[28:29]");
    expect("proved", "rdna3", "s_cbranch_scc1 away => s_cbranch_scc0 stay ; s_branch away ; stay:");
    expect("unknown: `s_nop 0` leads into data", "rdna3", "s_nop 0 => s_nop 0 ; .long 0xffffffff");
    // Registers are live on every exit.
    expect("refuted", "rdna3", "s_cbranch_scc1 away ; s_mov_b32 s0, 1 => s_mov_b32 s0, 1 ; s_cbranch_scc1 away");
}

#[test]
fn a_store_happens_only_on_its_path() {
    let skipped = "s_cbranch_scc1 skip ; ds_store_b32 v0, v1 ; skip:";
    expect("refuted", "rdna3", &format!("{skipped} => ds_store_b32 v0, v1"));
    expect(
        "proved",
        "rdna3",
        &format!("{skipped} => s_cbranch_scc0 store ; s_branch done ; store: ; ds_store_b32 v0, v1 ; done:"),
    );
    expect("refuted", "rdna3", "ds_store_b32 v0, v1 ; s_endpgm => s_endpgm");
}

#[test]
fn a_loop_without_a_partner_is_proved_only_if_unrolling_covers_it() {
    let count = "s_mov_b32 s1, 0 ; again: ; s_add_u32 s1, s1, 2 ; s_sub_u32 s0, s0, 1 ; s_cmp_lg_u32 s0, 0 ; s_cbranch_scc1 again";
    let body = |after: &str| format!("dead s0, scc ; {count} => {after}");
    expect("proved", "rdna3", &format!("assume s0 >= 1 && s0 <= 9 ; {}", body("s_lshl_b32 s1, s0, 1")));
    expect("refuted", "rdna3", &body("s_mul_i32 s1, s0, 3"));
    // The sides agree for the first thousand iterations.
    expect("unknown: a loop", "rdna3", &body("s_min_u32 s0, s0, 1000 ; s_lshl_b32 s1, s0, 1"));
    expect(&format!("{OPEN_LOOP}; a side is too long, or loops"), "rdna3", "again: ; s_branch again => s_nop 0");
}

#[test]
fn barriers_and_messages_are_events_across_which_memory_may_change() {
    expect("refuted: barrier or message 1 differs", "rdna3", "s_barrier => s_nop 0");
    expect("refuted", "rdna3", "dead m0 ; s_mov_b32 m0, 1 ; s_sendmsg 1 => s_mov_b32 m0, 2 ; s_sendmsg 1");
    expect("proved", "rdna3", "v_mov_b32 v0, v1 ; s_barrier => s_barrier ; v_mov_b32 v0, v1");
    expect("refuted", "rdna3", "ds_load_b32 v1, v0 ; s_barrier => s_barrier ; ds_load_b32 v1, v0");
    expect(
        "refuted",
        "rdna3",
        "ds_store_b32 v0, v1 ; s_barrier ; ds_store_b32 v0, v2 => s_barrier ; ds_store_b32 v0, v2",
    );
    expect(
        "refuted",
        "rdna3",
        "ds_load_b32 v1, v0 ; s_barrier ; ds_load_b32 v2, v0 => ds_load_b32 v1, v0 ; s_barrier ; v_mov_b32 v2, v1",
    );
    expect(
        "proved",
        "rdna3",
        "s_barrier ; ds_load_b32 v1, v0 ; ds_load_b32 v2, v0 => s_barrier ; ds_load_b32 v1, v0 ; v_mov_b32 v2, v1",
    );
}

#[test]
fn addresses_may_alias_and_lanes_may_collide() {
    let swapped = "ds_store_b32 v0, v1 ; ds_load_b32 v3, v2 => ds_load_b32 v3, v2 ; ds_store_b32 v0, v1";
    expect("refuted", "rdna3", swapped);
    // That a lane's own addresses differ says nothing about another lane's.
    expect("refuted", "rdna3", &format!("assume v2 == v0 + 64 ; {swapped}"));
    expect("proved", "rdna3", &format!("races none ; assume v2 == v0 + 64 ; {swapped}"));
    expect("refuted", "rdna3", "ds_store_b32 v0, v1 ; ds_load_b32 v2, v0 => ds_store_b32 v0, v1 ; v_mov_b32 v2, v1");
    expect(
        "proved",
        "rdna3",
        "scratch_store_b32 v0, v1, off ; scratch_load_b32 v2, v0, off => scratch_store_b32 v0, v1, off ; v_mov_b32 v2, v1",
    );
    expect("refuted", "rdna3", "ds_store_b32 v0, v1 => ds_store_b16 v0, v1");
    expect("refuted", "rdna3", "ds_add_u32 v0, v1 => ds_or_b32 v0, v1");
}

#[test]
fn the_emulators_order_of_colliding_lanes_proves_nothing() {
    let all_lanes = "assume exec == 0xffffffff && v0 == 0 ; dead s0";
    expect(
        "unknown",
        "rdna3",
        &format!(
            "{all_lanes} ; ds_store_b8 v0, v1 => v_readlane_b32 s0, v1, 31 ; v_mov_b32 %t, s0 ; ds_store_b8 v0, %t"
        ),
    );
}

#[test]
fn too_many_stores_are_unknown() {
    let fill = "s_mov_b32 s0, 600 ; again: ; ds_store_b128 v0, v[4:7] ; s_sub_u32 s0, s0, 1 ; s_cbranch_scc0 again";
    expect(&format!("{OPEN_LOOP}; a side stores more than 2048 times"), "rdna3", &format!("{fill} => s_nop 0"));
}

#[test]
fn values_that_come_from_an_atomic_can_be_merged() {
    let rest = "v_mul_lo_u32 %p, %old, %old ; v_mul_lo_u32 %q, %t, %p ; global_store_b32 %a, %q, off";
    let side = |twice: &str| format!("ds_add_rtn_u32 %old, %l, %x ; ds_load_b32 %y, %l ; {twice} ; {rest}");
    expect("proved", "rdna3", &format!("{} => {}", side("v_add_nc_u32 %t, %y, %y"), side("v_lshlrev_b32 %t, 1, %y")));
}
