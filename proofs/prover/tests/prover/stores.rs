//! Stores that are compared in pairs.

use waveproof_prover::Terms;

use crate::expect;

fn private() -> Terms {
    let mut terms = Terms::default();
    terms.no_races = true;
    terms
}

#[test]
fn the_same_bytes_may_be_cut_and_ordered_in_any_way() {
    let whole = "global_store_b64 v[0:1], v[2:3], off ; s_endpgm";
    let parts = "v_add_co_u32 v4, vcc_lo, v0, 4 ; v_add_co_ci_u32 v5, vcc_lo, 0, v1, vcc_lo ; \
                 global_store_b32 v[4:5], v3, off ; global_store_d16_hi_b16 v[0:1], v2, off offset:2 ; \
                 global_store_b16 v[0:1], v2, off ; s_endpgm";
    expect("proved (normalisation)", &private(), whole, parts);
    expect("refuted: global", &private(), whole, &parts.replace("d16_hi_b16", "b16"));
    expect("refuted: global", &private(), whole, &parts.replace("v0, 4", "v0, 5"));
    // Lanes whose bytes overlap can tell the order.
    expect("refuted: global", &Terms::default(), whole, parts);
}

#[test]
fn stores_change_places_only_if_they_cannot_overlap() {
    let stores = ["global_store_b32 v[0:1], v2, off", "global_store_b32 v[4:5], v3, off"];
    let (one_way, other_way) = (stores.join(" ; "), format!("{} ; {}", stores[1], stores[0]));
    expect("refuted: global", &private(), &one_way, &other_way);
    let mut apart = private();
    apart.assumptions.push("v1.u32 == 1 && v5.u32 == 3".into());
    expect("proved", &apart, &one_way, &other_way);
}

#[test]
fn a_float_fold_stays_proved_once_its_result_is_stored() {
    let mut terms = private();
    (terms.any_nan, terms.mode) = (Some(true), "default,ieee=0,denorm32=flush".parse().unwrap());
    let stored = |code: &str| format!("{code} ; buffer_store_b32 v1, v0, s[0:3], 0 offen ; s_endpgm");
    let before = stored("v_max_f32 v1, v1, v2 ; v_mul_f32 v1, -1.0, v1 ; v_min_f32 v1, v1, v3");
    expect("proved", &terms, &before, &stored("v_min3_f32 v1, -v1, -v2, v3"));
    expect("refuted: global", &terms, &before, &stored("v_min3_f32 v1, -v1, v2, v3"));
}
