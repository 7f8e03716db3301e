//! Gives changed code the waits and nops that it needs now, as an optimizer must.

use std::collections::BTreeSet;

use waveproof_semantics::Target;

use super::kinds::{S_NOP, WAITS};
use super::node::Maker;
use super::rewrite::{edit_text, read};
use super::{Assume, Checker, MendError, Regression, Rigour, Site, mend_text, regression};
use crate::Function;

/// The text `after`, with no hazard that `before` lacks. Both must have the same functions, and the same waits and
/// nops in the same order.
///
/// A nop or a wait for a pipeline is dropped if a rule needed it before and none does now. One that no rule explained
/// stays, since its reason is not known, and so does every wait for memory, which may stand for a fence.
pub fn retime(target: Target, before: &str, after: &str) -> Result<String, MendError> {
    let (old, new) = (read(target, before).1, read(target, after));
    let cautious = Assume { rigour: Rigour::Cautious, xnack: true, ..Assume::default() };
    let (old_padding, new_padding) = (padding(target, &old), padding(target, &new.1));
    let mut text = after.to_owned();
    if !old_padding.is_empty() && old_padding.len() == new_padding.len() {
        let spare = Checker::new(target, &old, cautious).surplus(|site| old_padding.binary_search(&site).is_ok());
        let unexplained = BTreeSet::from_iter(spare.iter().map(|edit| edit.site));
        let is_explained =
            |site| new_padding.binary_search(&site).is_ok_and(|at| !unexplained.contains(&old_padding[at]));
        text = edit_text(target, after, &new, &Checker::new(target, &new.1, cautious).surplus(is_explained))?;
    }
    let usual = Assume::default();
    for assume in [usual, Assume { xnack: false, ..cautious }, cautious] {
        if lost(target, &old, &text).is_none() {
            return Ok(text);
        }
        text = mend_text(target, &text, assume)?;
    }
    lost(target, &old, &text).map_or(Ok(text), |(name, _)| Err(MendError::Unsafe(name)))
}

/// The nops, and the waits that are not for memory.
fn padding(target: Target, functions: &[Function]) -> Vec<Site> {
    let (maker, mut sites) = (Maker::new(target), Vec::new());
    for (function, body) in functions.iter().enumerate() {
        let nodes = body.instructions.iter().map(|placed| maker.node(&placed.instruction)).enumerate();
        let found = nodes.filter(|(_, it)| it.is(S_NOP | WAITS) && !it.wait.iter().any(|wait| wait.0.is_for_memory()));
        sites.extend(found.map(|(index, _)| Site { function, index }));
    }
    sites
}

fn lost(target: Target, old: &[Function], text: &str) -> Option<(String, Regression)> {
    let new = read(target, text).1;
    old.iter().zip(&new).find_map(|(old, new)| Some((old.name.clone(), regression(target, [old, new])?)))
}
