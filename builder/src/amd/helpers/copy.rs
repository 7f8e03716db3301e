//! Copies, and constants in as few bytes as the target allows.

use super::{Helper, Plan, int, step};
use crate::amd::class::{Literal, S, Value};
use crate::amd::kind::Plain;
use crate::amd::operand::{File, Item, Raw, Reg};
use crate::amd::{Builder, In, Inst, Out, Register};

impl Builder {
    /// Copies registers, which may overlap the destination, or a constant. Vector registers change in the active lanes.
    #[track_caller]
    pub fn copy<D: Register>(&self, dst: D, src: impl In<D::Source>) -> Inst<'_, Plain, D::Plain> {
        let (helper, [_, src]) = self.helper([dst.raw(), src.raw()]);
        let plan = helper.copy(helper.destination(), src);
        helper.emit(plan).typed()
    }

    /// Loads a constant into one or two registers. A float takes the destination's width.
    #[track_caller]
    pub fn load_constant<D: Register>(&self, dst: D, value: impl In<Literal>) -> Inst<'_, Plain, D::Plain> {
        let (helper, [_, value]) = self.helper([dst.raw(), value.raw()]);
        let plan = helper.copy(helper.destination(), value);
        helper.emit(plan).typed()
    }

    /// Puts a value into scalar registers: that of the first active lane, or of lane 0 if none is active.
    #[track_caller]
    pub fn uniform<const N: u8, D: Out<S<N>>>(&self, dst: D, src: impl In<Value<N>>) -> Inst<'_, Plain, D::Result> {
        let (helper, [_, src]) = self.helper([dst.place(), src.raw()]);
        let plan = helper.copy(helper.destination(), src);
        helper.emit(plan).typed()
    }
}

/// The length and the start of a value's set bits, if they are one run.
fn run_of_ones(value: u64) -> Option<[Raw; 2]> {
    let (length, start) = (value.count_ones(), value.trailing_zeros());
    (value != 0 && (value >> start).trailing_ones() == length).then(|| [int(length), int(start)])
}

impl Helper<'_> {
    pub(super) fn copy(&self, dst: Reg, src: Raw) -> Plan {
        match (src.item, dst.dwords) {
            (Item::Register(src), _) => self.copy_registers(dst, src),
            (Item::Integer(value), 1) if (i64::from(i32::MIN)..1 << 32).contains(&value) => {
                self.word(dst, value as u32)
            }
            (Item::Float(value), 1) => self.word(dst, (value as f32).to_bits()),
            (Item::Integer(value), 2) => self.pair(dst, value as u64),
            (Item::Float(value), 2) => self.pair(dst, value.to_bits()),
            _ => self.refuse("a constant must fit its destination, which has one or two registers"),
        }
    }

    fn copy_registers(&self, dst: Reg, src: Reg) -> Plan {
        if dst.dwords != src.dwords {
            return self.refuse("the source and the destination of a copy must be equally wide");
        } else if dst == src {
            return Plan::new();
        }
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < dst.dwords {
            let name = if dst.file == File::Vgpr { "v_mov_b64" } else { "s_mov_b64" };
            let both = vec![step(name, &[dst.part(done, 2).into(), src.part(done, 2).into()])];
            let paired = self.cost(&both).is_some();
            pieces.push(if paired { both } else { self.copy_word(dst.part(done, 1), src.part(done, 1)) });
            done += 1 + u8::from(paired);
        }
        if dst.overlaps(src) && dst.index > src.index {
            pieces.reverse();
        }
        pieces.concat()
    }

    fn copy_word(&self, dst: Reg, src: Reg) -> Plan {
        let name = match (dst.file, src.file) {
            (File::Agpr, File::Agpr) => "v_accvgpr_mov_b32",
            (File::Agpr, _) => "v_accvgpr_write_b32",
            (File::Vgpr, File::Agpr) => "v_accvgpr_read_b32",
            (File::Vgpr, _) => "v_mov_b32",
            (_, File::Vgpr) => "v_readfirstlane_b32",
            // Going through a VGPR would give a stale value when no lane is active.
            (_, File::Agpr) => return self.refuse("an AGPR cannot be made uniform; copy it to a VGPR first"),
            _ => "s_mov_b32",
        };
        vec![step(name, &[dst.into(), src.into()])]
    }

    /// Each plan but the first is shorter only if its operands are inline constants.
    fn word(&self, dst: Reg, value: u32) -> Plan {
        let (to, reversed) = (Raw::from(dst), int(value.reverse_bits()));
        let plain = |name| vec![step(name, &[to, int(value)])];
        match dst.file {
            File::Vgpr => self.cheapest([
                plain("v_mov_b32"),
                vec![step("v_bfrev_b32", &[to, reversed])],
                vec![step("v_not_b32", &[to, int(!value)])],
            ]),
            File::Agpr => {
                let through = self.scratch(File::Vgpr, 0);
                let mut long_way = through.reg().map_or(Plan::new(), |through| self.word(through, value));
                long_way.push(step("v_accvgpr_write_b32", &[to, through]));
                self.cheapest([plain("v_accvgpr_write_b32"), long_way])
            }
            _ => {
                let halves = [value as i16, (value >> 16) as i16].map(int);
                let others = [
                    i16::try_from(value as i32).ok().map(|short| step("s_movk_i32", &[to, int(short)])),
                    Some(step("s_brev_b32", &[to, reversed])),
                    run_of_ones(value.into()).map(|[length, start]| step("s_bfm_b32", &[to, length, start])),
                    Some(step("s_pack_ll_b32_b16", &[to, halves[0], halves[1]])),
                ];
                self.cheapest([plain("s_mov_b32")].into_iter().chain(others.into_iter().flatten().map(|one| vec![one])))
            }
        }
    }

    fn pair(&self, dst: Reg, value: u64) -> Plan {
        let halves = [self.word(dst.part(0, 1), value as u32), self.word(dst.part(1, 1), (value >> 32) as u32)];
        let to = Raw::from(dst);
        let whole = [
            Some(step(if dst.file == File::Vgpr { "v_mov_b64" } else { "s_mov_b64" }, &[to, int(value as i64)])),
            Some(step("s_brev_b64", &[to, int(value.reverse_bits() as i64)])),
            run_of_ones(value).map(|[length, start]| step("s_bfm_b64", &[to, length, start])),
        ];
        self.cheapest([halves.concat()].into_iter().chain(whole.into_iter().flatten().map(|one| vec![one])))
    }
}
