//! A manual that no longer fits our table data is refused, with the place.

use waveproof_spec_extract::manual::{BitRange, OpcodeRow};
use waveproof_spec_extract::tables::{TableError, build};

use crate::data::data;

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn an_erratum_that_the_manual_no_longer_needs_is_an_error() {
    let data = data();
    let mut mended = data.rdna3.clone();
    let table = mended.formats.iter_mut().find(|table| table.name == "SMEM").unwrap();
    table.fields.iter_mut().find(|field| field.name == "GLC").unwrap().bits = vec![BitRange { high: 14, low: 14 }];
    let Err(TableError::Data { file, problem, .. }) = build(&mended) else { panic!("the erratum still applies") };
    assert_eq!((file, problem.as_str()), ("errata.txt", "`move SMEM GLC 16 14` matches nothing in this manual"));
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn an_opcode_without_a_rule_or_an_entry_is_named() {
    let data = data();
    let mut longer = data.rdna3.clone();
    longer.opcodes.push(OpcodeRow { format: "SOPK".into(), opcode: 28, name: "S_NEW".into(), restored: false });
    let expected = ["no rule gives the operands of s_new in sopk", "SOPK 28 S_NEW has no entry"];
    assert_eq!(build(&longer).err(), Some(TableError::Unaccounted(expected.map(String::from).into())));
}
