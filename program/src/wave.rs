//! Which wave size a file is for.

use waveproof_encoding::codec;
use waveproof_semantics::isa::{EXEC, Place, VCC};
use waveproof_semantics::{Arch, Target, WaveSize};

use crate::text::Assembler;
use crate::{Image, Origin, metadata};

/// The hardware registers in PAL's metadata that turn wave32 on, each with its bits: for compute shaders, for pixel
/// shaders, and for the other stages.
const NARROW_WAVES: [(u32, u64); 3] = [(0x2e00, 1 << 15), (0xa1b6, 1 << 15), (0xa2d5, 7 << 21)];

/// What is known of a file's wave size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wave {
    /// The file says which, or assembles only in one.
    Certain(WaveSize),
    /// Its code treats lane masks as having this size.
    Apparent(WaveSize),
    /// It could be either.
    Open,
}

impl Wave {
    /// The size, if anything points to one.
    pub fn size(self) -> Option<WaveSize> {
        match self {
            Wave::Certain(size) | Wave::Apparent(size) => Some(size),
            Wave::Open => None,
        }
    }

    /// What two files say together. It is `None` if they contradict each other.
    pub fn with(self, other: Wave) -> Option<Wave> {
        match (self, other) {
            (Wave::Certain(a), Wave::Certain(b)) if a != b => None,
            (certain @ Wave::Certain(_), _) | (_, certain @ Wave::Certain(_)) => Some(certain),
            // What only one side suggests may be the very thing that makes them differ.
            _ if self == other => Some(self),
            _ => Some(Wave::Open),
        }
    }

    /// What an assembly text or a listing says.
    pub fn of_text(arch: Arch, text: &str) -> Wave {
        let [usual, wide] = match arch.wave_sizes() {
            &[usual, wide] => [usual, wide].map(|wave| Target::new(arch, wave).unwrap_or(arch.into())),
            sizes => return Wave::Certain(sizes[0]),
        };
        let read = |target| Assembler::new(codec(target)).with_exits().assemble(text);
        let narrow = read(usual);
        let errors = narrow.errors().count();
        match narrow.image.wave() {
            certain @ Wave::Certain(_) => certain,
            _ if errors > 0 && read(wide).errors().count() < errors => Wave::Certain(wide.wave()),
            _ if read(wide).errors().count() > errors => Wave::Certain(usual.wave()),
            other => other,
        }
    }
}

impl Image<'_> {
    fn named_wave(&self) -> Option<WaveSize> {
        let mut named = self.wave;
        if self.origin != Origin::Text {
            named = self.kernels().find_map(|(_, symbol)| Some(self.descriptor(symbol)?.wave()));
        }
        for document in &self.metadata {
            metadata::visit(document, &mut Vec::new(), &mut |path, value| {
                let key = path.last().map_or("", String::as_str);
                let has = |&(register, bits): &(u32, u64)| {
                    key.parse() == Ok(register) && value.as_u64().unwrap_or(0) & bits != 0
                };
                named = named.or(value.to_string().parse().ok().filter(|_| key == ".wavefront_size"));
                named = named.or(NARROW_WAVES.iter().any(has).then_some(WaveSize::W32));
            });
        }
        named.filter(|wave| self.arch.wave_sizes().contains(wave))
    }

    /// What its descriptors, its metadata and its use of EXEC and VCC say.
    pub fn wave(&self) -> Wave {
        if let Some(size) = self.named_wave().or(<[_; 1]>::try_from(self.arch.wave_sizes()).ok().map(|[only]| only)) {
            return Wave::Certain(size);
        }
        let (codec, mut low, mut whole, mut high) = (codec(self.arch), false, false, false);
        for (_, decoded) in self.code().flat_map(|(_, section)| codec.instructions(&section.bytes)) {
            let Ok(instruction) = decoded else { continue };
            if instruction.second_opcode().is_some() {
                return Wave::Certain(WaveSize::W32);
            }
            let opcode = codec.isa().opcode(instruction.opcode());
            for operand in opcode.operands.iter().filter(|_| opcode.format.is_scalar_alu()) {
                let [narrow, wide] =
                    [WaveSize::W32, WaveSize::W64].map(|wave| codec.isa().place(&instruction, operand, wave));
                match (narrow.place, narrow.dwords) {
                    _ if narrow != wide => {}
                    (Place::Scalar(EXEC | VCC), 1) => low = true,
                    (Place::Scalar(EXEC), _) => whole = true,
                    (Place::Scalar(code), _) => high |= code == EXEC + 1,
                    _ => {}
                }
            }
            low |= opcode.name.contains("exec_b32");
            whole |= opcode.name.contains("exec_b64");
        }
        match (low, whole, high) {
            (true, false, false) => Wave::Apparent(WaveSize::W32),
            (false, true, _) => Wave::Apparent(WaveSize::W64),
            _ => Wave::Open,
        }
    }
}
