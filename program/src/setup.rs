//! What a loader is told about a function: by a descriptor, by metadata, or by the values of hardware registers.
//!
//! Each thing that a file says is one of four: a float setting or an input, which a comparison models; a number of
//! registers or a size of scratch, which must be enough; on the list of things that cannot matter; or a setting that
//! must be the same on both sides.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use waveproof_semantics::{Arch, Feature, Mode, WaveSize};

use crate::contents::parts::Part;
use crate::descriptor::{Role, numbered_sgprs, vgpr_granule};
use crate::image::Subject;
use crate::{
    Binding, Descriptor, Image, Origin, Parameter, Place, SectionKind, SymbolKind, UserSgpr, metadata, mode_of_rsrc1,
};

/// The keys of remarks that are modelled.
pub(crate) const INLINE_ASSEMBLY: &str = "inline assembly";
pub(crate) const DECLARED_VGPRS: &str = "VGPRs";
/// A file without this has whichever version its assembler prefers.
const VERSION: &str = "the directive `.amdhsa_code_object_version`";

/// How the keys about arguments start that a runtime fills in by itself.
const HIDDEN: &str = "the hidden argument ";

/// Keys of the metadata that cannot matter.
const IRRELEVANT: [&str; 7] = [
    // Statistics. The descriptor has the counts that the hardware gets.
    ".sgpr_spill_count",
    ".vgpr_spill_count",
    ".agpr_count",
    ".sgpr_count",
    ".vgpr_count",
    // The names of an argument's type, for debuggers.
    ".type_name",
    // The architecture is checked by itself.
    "amdhsa.target",
];
/// In the older descriptor, what only repeats the counts in `.AMDGPU.config`.
const OLD_COUNTS: [&str; 4] = [
    "`granulated_workitem_vgpr_count`",
    "`granulated_wavefront_sgpr_count`",
    "`wavefront_sgpr_count`",
    "`workitem_vgpr_count`",
];

/// Each hardware stage, with the number of its register `RSRC1`, in dwords. `RSRC2` comes next.
const STAGES: [(&str, u32); 7] = [
    (".cs", 0x2e12),
    (".ps", 0x2c0a),
    (".vs", 0x2c4a),
    (".gs", 0x2c8a),
    (".es", 0x2cca),
    (".hs", 0x2d0a),
    (".ls", 0x2d4a),
];
/// The registers that have the size of a wave's scratch, for compute and for graphics.
const SCRATCH_SIZES: [u32; 2] = [0x2e18, 0xa1ba];
/// What `.AMDGPU.config` has in the place of registers for the numbers of spills, which are statistics.
const SPILL_COUNTS: [u32; 2] = [1, 2];
/// The bits of `RSRC1` that count registers.
const COUNTS: u32 = 0x3ff;
/// What the address of a kernel's code must be a multiple of.
const CODE_ALIGNMENT: u64 = 256;

type Settings = BTreeMap<String, String>;

/// How much a function may use, as far as the file says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Room {
    /// VGPRs.
    pub vgprs: Option<u32>,
    /// AGPRs.
    pub agprs: Option<u32>,
    /// Numbered SGPRs, with those that are reserved only if the code uses them.
    pub sgprs: Option<u32>,
    /// Bytes of scratch in each lane.
    pub scratch: Option<u32>,
}

fn limit(room: &mut Option<u32>, count: u64) {
    let count = u32::try_from(count).unwrap_or(u32::MAX);
    *room = Some(room.map_or(count, |other| other.min(count)));
}

/// What a loader is told about a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    /// Its descriptor, if it is a kernel that has one.
    pub descriptor: Option<Descriptor>,
    /// The float settings that it starts with, as far as the file says.
    pub mode: Mode,
    /// The compute stage's `RSRC2`, which says what a wave finds in its SGPRs, if the file has it.
    pub rsrc2: Option<u32>,
    /// A kernel's arguments, if its metadata lists them.
    pub parameters: Option<Vec<Parameter>>,
    /// How much it may use.
    pub room: Room,
    /// Whether it may use more scratch than that, as much as the launch allows.
    pub has_dynamic_stack: bool,
    /// The comments that mark its inline assembly and that stand inside it, each with its offset.
    pub inline_assembly: Vec<(u64, String)>,
    /// Whether only its own file can refer to it. It is `None` if the file does not say.
    pub is_local: Option<bool>,
    /// Whether it is weak, and whether it is hidden. A linked file no longer says.
    linkage: Option<(bool, bool)>,
    /// Whether a loader can find it by its name.
    is_visible: Option<bool>,
    settings: Settings,
}

/// The first key with different values, as a sentence.
pub(crate) fn first_difference(first: &Settings, second: &Settings) -> Option<String> {
    let keys: BTreeSet<&String> = first.keys().chain(second.keys()).filter(|_| first != second).collect();
    keys.into_iter().find_map(|key| match (first.get(key), second.get(key)) {
        (Some(a), Some(b)) => (a != b).then(|| format!("{key} is {a:.60} on the first side and {b:.60} on the second")),
        _ if key == VERSION => None,
        (Some(_), None) => Some(format!("only the first side has {key}")),
        (None, _) => Some(format!("only the second side has {key}")),
    })
}

impl Setup {
    /// A difference in what must be the same on both sides.
    pub fn difference(&self, second: &Setup) -> Option<String> {
        fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        let is_local = |setup: &Setup| setup.is_local.filter(|_| setup.linkage.is_some());
        if self.descriptor.is_some() != second.descriptor.is_some() {
            return Some("only one side has a kernel descriptor".into());
        } else if differ(self.is_visible, second.is_visible)
            || differ(self.linkage, second.linkage)
            || differ(is_local(self), is_local(second))
        {
            return Some("its symbol is not exported in the same way on both sides".into());
        }
        first_difference(&self.settings, &second.settings)
    }

    /// A difference in which registers hold what on entry.
    pub fn input_difference(&self, second: &Setup) -> Option<String> {
        let [first, second] = [self, second].map(|setup| {
            let fields = setup.descriptor.iter().flat_map(|descriptor| descriptor.with_role(Role::Input));
            fields.map(|(key, value)| (key, value.to_string())).collect()
        });
        first_difference(&first, &second)
    }

    fn describe(&mut self, arch: Arch, descriptor: Descriptor) {
        self.rsrc2 = Some(descriptor.rsrc2());
        limit(&mut self.room.vgprs, descriptor.allocated().vgprs.into());
        descriptor.allocated().agprs.into_iter().for_each(|agprs| limit(&mut self.room.agprs, agprs.into()));
        if arch.has(Feature::CountedSgprs) {
            limit(&mut self.room.sgprs, numbered_sgprs(arch, descriptor.get("sgpr_blocks") as u32 + 1).into());
        }
        let scratch = descriptor.get("private_segment_fixed_size");
        limit(&mut self.room.scratch, scratch * descriptor.get("enable_private_segment"));
        if descriptor.user_sgprs().contains(&UserSgpr::ScratchSize) {
            self.settings.insert("`.amdhsa_private_segment_fixed_size`".into(), scratch.to_string());
        }
        self.settings.extend(descriptor.with_role(Role::Same).into_iter().map(|(key, value)| (key, value.to_string())));
        (self.mode, self.has_dynamic_stack) = (descriptor.mode(), descriptor.get("uses_dynamic_stack") == 1);
        self.descriptor = Some(descriptor);
    }

    /// Takes the value of a hardware register, by its number in dwords. What must be the same goes into `settings`.
    fn register(&mut self, (arch, wave): (Arch, WaveSize), number: u32, mut value: u32, settings: &mut Settings) {
        if STAGES.iter().any(|&(_, first)| first == number) {
            limit(&mut self.room.vgprs, u64::from(((value & 0x3f) + 1) * vgpr_granule(arch, wave)));
            if arch.has(Feature::CountedSgprs) {
                limit(&mut self.room.sgprs, numbered_sgprs(arch, (value >> 6 & 0xf) + 1).into());
            }
            value &= !COUNTS;
            if value != 0 {
                // Only the compute stage has a bit for f16 overflow there.
                let named = if number == STAGES[0].1 { !0 } else { !Mode::FP16_OVERFLOW };
                self.mode = Mode::from_register(mode_of_rsrc1(value).register(arch), named);
            }
        } else if STAGES.iter().any(|&(_, first)| first + 1 == number) {
            self.rsrc2 = self.rsrc2.or((number == STAGES[0].1 + 1).then_some(value));
            if value & 1 == 0 {
                limit(&mut self.room.scratch, 0);
            }
            value &= !1;
        } else if SCRATCH_SIZES.contains(&number) {
            let granule = u64::from(arch.row().scratch_granule);
            limit(&mut self.room.scratch, u64::from(value >> 12) * granule / u64::from(wave.lanes()));
            value &= 0xfff;
        }
        if !SPILL_COUNTS.contains(&number) {
            settings.insert(format!("the hardware register {number:#x}"), format!("{value:#x}"));
        }
    }
}

/// The setups of a file's functions, until each function has taken its own.
pub(crate) struct Setups<'a> {
    image: &'a Image<'a>,
    wave: WaveSize,
    by_name: FxHashMap<String, Setup>,
    /// Remarks about the code at a section and an offset.
    by_place: BTreeMap<(usize, u64), Vec<(&'a str, &'a str)>>,
    /// What `.AMDGPU.config` has for each function in turn: the number of a register, and its value.
    registers: Vec<Vec<[u32; 2]>>,
    remarks: Settings,
    launch: Settings,
}

impl<'a> Setups<'a> {
    pub(crate) fn new(image: &'a Image<'a>, wave: WaveSize) -> Self {
        let (by_name, by_place, registers, remarks, launch) = Default::default();
        let mut setups = Setups { image, wave, by_name, by_place, registers, remarks, launch };
        for (name, symbol) in image.kernels() {
            let setup = setups.by_name.entry(name.to_owned()).or_default();
            image.descriptor(symbol).into_iter().for_each(|descriptor| setup.describe(image.arch, descriptor));
            let is_aligned = |place: Option<(usize, u64)>, align: u64| {
                place.is_some_and(|(section, offset)| (image.sections[section].align | offset).is_multiple_of(align))
            };
            let own = if let Place::In(section, offset) = symbol.place { Some((section, offset)) } else { None };
            let aligned = [is_aligned(image.entry(symbol), CODE_ALIGNMENT), is_aligned(own, Descriptor::SIZE as u64)];
            let parts = ["code", "descriptor"].into_iter().zip(aligned).filter(|(_, is_aligned)| !is_aligned);
            setup.settings.extend(parts.map(|(part, _)| (format!("a misaligned kernel {part}"), String::new())));
            setup.is_visible = Some(symbol.binding != Binding::Local && !symbol.hidden);
        }
        for remark in &image.remarks {
            let (key, value) = (remark.key.clone(), &remark.value);
            match &remark.subject {
                Subject::File => *setups.remarks.entry(key).or_default() += &format!("`{value}`"),
                Subject::Kernel(name) => {
                    let setup = setups.by_name.entry(name.clone()).or_default();
                    match value.parse().ok().filter(|_| key == DECLARED_VGPRS) {
                        Some(count) => limit(&mut setup.room.vgprs, count),
                        None => _ = setup.settings.insert(key, value.clone()),
                    }
                }
                &Subject::Code(section, offset) => {
                    setups.by_place.entry((section, offset)).or_default().push((&remark.key, value))
                }
            }
        }
        for section in image.sections.iter().filter(|section| section.kind == SectionKind::Registers) {
            let mut bytes = section.bytes.to_vec();
            bytes.resize((section.size as usize).min(bytes.len() + 8).next_multiple_of(8), 0);
            for pair in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
                let [address, value] = pair.map(u32::from_le_bytes);
                if setups.registers.is_empty() || STAGES.iter().any(|&(_, first)| 4 * first == address) {
                    setups.registers.push(Vec::new());
                }
                setups.registers.last_mut().into_iter().for_each(|last| last.push([address.rotate_right(2), value]));
            }
        }
        image.metadata.iter().for_each(|document| setups.metadata(document));
        for (name, parameters) in image.parameters().unwrap_or_default() {
            setups.by_name.entry(name).or_default().parameters = Some(parameters);
        }
        setups
    }

    fn metadata(&mut self, document: &rmpv::Value) {
        let (target, pipeline) = ((self.image.arch, self.wave), &document["amdpal.pipelines"][0]);
        let entry = |stage: &str| pipeline[".hardware_stages"][stage][".entry_point_symbol"].as_str();
        let position = |key: &str| key.trim_matches(['[', ']']).parse().unwrap_or(usize::MAX);
        let hidden = |kernel: &str, argument: &str| {
            let kind =
                document[metadata::KERNELS][position(kernel)][".args"][position(argument)][".value_kind"].as_str();
            kind.filter(|kind| kind.starts_with("hidden_") && *kind != "hidden_none")
        };
        metadata::visit(document, &mut Vec::new(), &mut |path, value| {
            let keys: Vec<&str> = path.iter().map(String::as_str).collect();
            let (owner, rest) = match keys[..] {
                [metadata::KERNELS, index, ref rest @ ..] => {
                    (metadata::kernel_of(&document[metadata::KERNELS][position(index)]), rest)
                }
                [_, "[0]", ".shader_functions", name, ref rest @ ..] => (Some(name), rest),
                [_, "[0]", ".hardware_stages", stage, ref rest @ ..] => (entry(stage), rest),
                [_, "[0]", ".registers", number]
                    if let (Ok(number), Some(value)) = (number.parse::<u32>(), value.as_u64()) =>
                {
                    let stage = STAGES.iter().find(|&&(_, first)| first == number || first + 1 == number);
                    let mut nobody = Setup::default();
                    let setup = stage
                        .and_then(|(stage, _)| entry(stage))
                        .map_or(&mut nobody, |name| self.by_name.entry(name.into()).or_default());
                    return setup.register(target, number, value as u32, &mut self.launch);
                }
                _ => (None, &keys[..]),
            };
            let is_counted = keys.first() != Some(&metadata::KERNELS);
            let setup = owner.map(|name| self.by_name.entry(name.into()).or_default());
            match (rest, value.as_u64(), setup) {
                ([".private_segment_fixed_size" | ".scratch_memory_size"], Some(size), Some(setup)) => {
                    limit(&mut setup.room.scratch, size)
                }
                ([".vgpr_count"], Some(count), Some(setup)) if is_counted => limit(&mut setup.room.vgprs, count),
                ([.., key], ..) if IRRELEVANT.contains(key) => {}
                ([".args", _, ".name"], ..) => {}
                ([".args", index, key], _, Some(setup)) if let Some(kind) = hidden(keys[1], index) => {
                    setup.settings.insert(format!("{HIDDEN}`{kind}` with its `{key}`"), value.to_string());
                }
                (_, _, Some(setup)) => {
                    _ = setup.settings.insert(format!("`{}` in the metadata", rest.concat()), value.to_string())
                }
                (_, _, None) => {
                    _ = self.launch.insert(format!("`{}` in the metadata", keys.concat()), value.to_string())
                }
            }
        });
    }

    /// The setup of a function, which is the given one of so many.
    pub(crate) fn take(&mut self, part: &Part, (position, count): (usize, usize), returns: bool) -> Setup {
        let (image, mut setup) = (self.image, self.by_name.remove(&part.name).unwrap_or_default());
        let symbol = part.symbols.first().map(|&symbol| &image.symbols[symbol]);
        // Compiler Explorer drops `.globl` together with `.type`.
        if let Some(symbol) = symbol.filter(|it| it.kind == SymbolKind::Function || it.binding != Binding::Local) {
            let is_local = symbol.binding == Binding::Local;
            (setup.is_local, setup.is_visible) =
                (Some(is_local), setup.is_visible.or(Some(!is_local && !symbol.hidden)));
            setup.linkage =
                (image.origin != Origin::Linked).then_some((symbol.binding == Binding::Weak, symbol.hidden));
        }
        for (&(_, offset), remarks) in
            self.by_place.range((part.section, part.range.start)..=(part.section, part.range.end))
        {
            for &(key, value) in remarks {
                if key == INLINE_ASSEMBLY {
                    setup.inline_assembly.push((offset - part.range.start, value.to_owned()));
                } else if !OLD_COUNTS.contains(&key) && (offset < part.range.end || part.range.is_empty()) {
                    setup.settings.insert(key.to_owned(), value.to_owned());
                }
            }
        }
        if self.registers.len() == count {
            let (registers, mut settings) = (std::mem::take(&mut self.registers[position]), Settings::new());
            // A function that is called runs in its caller's registers, and LLVM writes zeros for it.
            let is_unset = returns && registers.iter().all(|&[_, value]| value == 0);
            for [number, value] in registers.into_iter().filter(|_| !is_unset) {
                setup.register((image.arch, self.wave), number, value, &mut settings);
            }
            setup.settings.append(&mut settings);
        }
        setup
    }

    /// What belongs to no function: the remarks about the file, and what it says about all launches.
    pub(crate) fn finish(mut self) -> (Settings, Settings) {
        for (name, setup) in self.by_name {
            self.launch.insert(
                format!("settings for `{name}`, which has no code,"),
                blake3::hash(format!("{setup:?}").as_bytes()).to_string(),
            );
        }
        if self.registers.iter().any(|registers| !registers.is_empty()) {
            let digest = blake3::hash(format!("{:?}", self.registers).as_bytes());
            self.launch
                .insert("a `.AMDGPU.config` that does not fit the functions, whose hash".into(), digest.to_string());
        }
        (self.remarks, self.launch)
    }
}
