//! Finds what a target calls an instruction or a register that a rule spells as another target does.
//!
//! A wrong guess here cannot make a proof wrong: what is proved is whatever was assembled.

use std::collections::HashMap;
use std::sync::LazyLock;

use waveproof_encoding::Codec;
use waveproof_semantics::{Arch, Feature, Target, WaveSize};

use super::term::{Node, Term};

/// Renamings that no target's aliases show, one group a line.
const GROUPS: &str = include_str!("spellings.txt");
const SUFFIXES: [&str; 5] = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];

/// For each name, the other names of the opcodes that have it on some architecture.
static RELATED: LazyLock<HashMap<&'static str, Vec<&'static str>>> = LazyLock::new(|| {
    // The later chips know the names of the earlier ones, whose tables need not be read.
    let later = Arch::ALL.iter().filter(|arch| !arch.has(Feature::ScratchBuffer));
    let opcodes = later.flat_map(|&arch| waveproof_snapshots::isa(arch).opcodes());
    let aliases = opcodes.map(|(_, opcode)| {
        [opcode.mnemonic(), &opcode.name].into_iter().chain(opcode.aliases.iter().map(String::as_str)).collect()
    });
    let mut related: HashMap<&str, Vec<&str>> = HashMap::new();
    for group in GROUPS.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).chain(aliases) {
        group
            .iter()
            .for_each(|name| related.entry(name).or_default().extend(group.iter().filter(|other| *other != name)));
    }
    related
});

/// The mnemonic for this target, or the same one if there is none.
pub(super) fn respell(codec: &Codec<'_>, mnemonic: &str, own: &[Vec<String>]) -> String {
    if codec.opcode_named(mnemonic).is_some() {
        return mnemonic.to_owned();
    }
    let (stem, suffix) =
        SUFFIXES.iter().find_map(|suffix| Some((mnemonic.strip_suffix(suffix)?, *suffix))).unwrap_or((mnemonic, ""));
    let declared = own.iter().filter(|group| group.iter().any(|name| name == stem)).flatten().map(String::as_str);
    let mut names = declared.chain(RELATED.get(stem).into_iter().flatten().copied());
    // The oldest chips' `v_mad_mix` is not the fused one that later chips know by both names.
    let fits = |name: &&str| codec.opcode_named(name).is_some() && !(stem.contains("_fma") && name.contains("_mad"));
    format!("{}{suffix}", names.find(fits).unwrap_or(stem))
}

pub(super) fn has_suffix(mnemonic: &str) -> bool {
    SUFFIXES.iter().any(|suffix| mnemonic.ends_with(suffix))
}

/// An operand for this target: in wave32 a mask is its low half, and without 16-bit registers `.l` is left out.
pub(super) fn adapt(operand: &Term, target: Target) -> Term {
    let (mut adapted, mut nodes) = (Vec::new(), operand.0.iter().peekable());
    while let Some(node) = nodes.next() {
        let is_word = match node {
            Node::Registers { first, last, .. } => first == last,
            _ => matches!(node, Node::Name(_) | Node::Number(_)),
        };
        adapted.push(match node {
            Node::Group(inner) => Node::Group(adapt(inner, target)),
            Node::Name(mask) if matches!(mask.as_str(), "exec" | "vcc") && target.wave() == WaveSize::W32 => {
                Node::Name(format!("{mask}_lo"))
            }
            _ if is_word && !target.arch().has(Feature::HalfRegisters) => {
                nodes.next_if_eq(&&Node::LowHalf);
                node.clone()
            }
            _ => node.clone(),
        });
    }
    Term(adapted)
}
