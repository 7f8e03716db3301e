//! Chooses the code for a chip from the bundles of a file.

use waveproof_program::bundle::Member;
use waveproof_semantics::Arch;

use super::LoadError;

/// The chip or the architecture that code is wanted for.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) arch: Arch,
    /// As the user gave it, perhaps with features.
    pub(super) name: &'a str,
}

fn without_features(chip: &str) -> &str {
    chip.split(':').next().unwrap_or_default()
}

impl Wanted<'_> {
    /// How well the code for a chip serves, with 0 the best, if it does at all.
    pub(super) fn rank(self, chip: &str) -> Option<u8> {
        let (name, bare) = (self.name.trim(), without_features(chip));
        let is_of_arch = bare.parse() == Ok(self.arch);
        match () {
            _ if chip.eq_ignore_ascii_case(name) => Some(0),
            _ if bare.eq_ignore_ascii_case(without_features(name)) => Some(1),
            _ if is_of_arch && bare.ends_with("-generic") || self.arch.row().also_runs.contains(&bare) => Some(2),
            _ => is_of_arch.then_some(3),
        }
    }
}

/// The best member of each bundle that has any for the chip. If none is wanted, the file must have code for exactly
/// one supported architecture.
pub(super) fn choose<'m, 'a>(
    members: &'m [Member<'a>],
    wanted: Option<Wanted<'m>>,
) -> Result<(Wanted<'m>, Vec<&'m Member<'a>>), LoadError> {
    let mut supported = members.iter().filter_map(|it| Some(Wanted { arch: it.chip.parse().ok()?, name: &it.chip }));
    let only = supported.next().filter(|first| supported.all(|other| other.arch == first.arch));
    let best = |chip: Wanted<'m>| {
        let ranked = |bundle: &'m [Member<'a>]| {
            bundle.iter().filter_map(|it| Some((chip.rank(&it.chip)?, it))).min_by_key(|&(rank, _)| rank)
        };
        (chip, Vec::from_iter(members.chunk_by(|a, b| a.bundle == b.bundle).filter_map(ranked).map(|(_, it)| it)))
    };
    wanted.or(only).map(best).filter(|(_, chosen)| !chosen.is_empty()).ok_or_else(|| {
        let mut found: Vec<String> = members.iter().map(|member| member.chip.clone()).collect();
        found.sort();
        found.dedup();
        LoadError::Architecture { wanted: wanted.map(|wanted| wanted.arch), found }
    })
}
