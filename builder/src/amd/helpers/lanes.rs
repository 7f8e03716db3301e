//! Reading and writing one lane of a VGPR, whether or not it is active.

use super::{Helper, Plan, int, step};
use crate::amd::class::{S, ScalarValue, V};
use crate::amd::kind::Plain;
use crate::amd::operand::{File, Item, Raw};
use crate::amd::{Builder, In, Inst, M0, Operand, Out};

impl Builder {
    /// Reads a lane. A lane in a register is taken modulo the wave size, and a constant one must exist.
    #[track_caller]
    pub fn read_lane<D: Out<S<1>>>(
        &self,
        dst: D,
        src: impl In<V<1>>,
        lane: impl In<ScalarValue<1>>,
    ) -> Inst<'_, Plain, D::Result> {
        let (helper, [dst, src, lane]) = self.helper([dst.place(), src.raw(), lane.raw()]);
        helper.check_lane(lane);
        helper.emit(vec![step("v_readlane_b32", &[dst, src, lane])]).typed()
    }

    /// Writes a lane, which is given as for [`read_lane`](Builder::read_lane), and keeps the others.
    #[track_caller]
    pub fn write_lane<D: Out<V<1>> + Operand>(
        &self,
        dst: D,
        value: impl In<ScalarValue<1>>,
        lane: impl In<ScalarValue<1>>,
    ) -> Inst<'_, Plain, D::Result> {
        let (helper, [dst, value, lane]) = self.helper([dst.place(), value.raw(), lane.raw()]);
        helper.check_lane(lane);
        let plan = helper.write_lane(dst, value, lane);
        helper.emit(plan).typed()
    }
}

impl Helper<'_> {
    fn check_lane(&self, lane: Raw) {
        let lanes = self.builder.target().wave().lanes();
        if lane.reg().is_none() && !(0..lanes).any(|number| lane == int(number)) {
            self.refuse(&format!("the wave's lanes are 0 to {}", lanes - 1));
        }
    }

    /// CDNA has no literal here, and reads a second scalar only from M0, which is put back afterwards.
    fn write_lane(&self, dst: Raw, value: Raw, lane: Raw) -> Plan {
        let (m0, held, saved) = (M0.raw(), self.scratch(File::Sgpr, 0), self.scratch(File::Sgpr, 1));
        let value = if let Item::Float(value) = value.item { int((value as f32).to_bits()) } else { value };
        let moved = |to: Raw, from| to.reg().map_or(Plan::new(), |to| self.copy(to, from));
        let write = |value, lane| vec![step("v_writelane_b32", &[dst, value, lane])];
        let through_m0 = |value| {
            let value = if value == m0 { saved } else { value };
            [moved(saved, m0), moved(m0, lane), write(value, m0), moved(m0, saved)].concat()
        };
        self.cheapest([
            write(value, lane),
            [moved(held, value), write(held, lane)].concat(),
            through_m0(value),
            [moved(held, value), through_m0(held)].concat(),
        ])
    }
}
