//! Checks a launch against its kernel, and works out what every wave starts with, as LLVM's AMDGPU ABI specifies.

use waveproof_program::{KernelArgument, SystemSgpr, scratch_offset_sgpr, system_sgprs};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Feature, Target};

use super::{Argument, Grid, Launch};
use crate::memory::{HEAP, HOSTCALL, KERNARG, PACKET, PRINTF_BUFFER, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::memory::{address_of, set_apertures};
use crate::module::Preset;
use crate::{Kernel, Wave};

const MAX_WORKGROUP: u64 = Kernel::MAX_WORKGROUP as u64;
const MAX_SCRATCH_BYTES: u64 = 1 << 20;
const MAX_KERNARG_BYTES: usize = 4 << 20;
/// The queue lies behind the dispatch packet. A kernel reads only the apertures from it.
const QUEUE: usize = 64;
/// Behind that is what the device library needs for a barrier of the whole grid.
const GRID_SYNC: usize = QUEUE + 256;

pub(crate) struct Plan {
    pub(crate) workgroups: [u32; 3],
    pub(super) count: u64,
    work_items: [u32; 3],
    size: [u32; 3],
    pub(crate) lds_bytes: u32,
    pub(crate) scratch_bytes: u32,
    pub(super) budget: Option<u64>,
    pub(super) seed: Option<u64>,
    pub(super) kernarg: Vec<u8>,
    pub(super) packet: Vec<u8>,
    /// What all waves have in common.
    template: Wave,
    rsrc2: u32,
}

fn put(bytes: &mut Vec<u8>, offset: usize, value: &[u8]) {
    bytes.resize(bytes.len().max(offset + value.len()), 0);
    bytes[offset..offset + value.len()].copy_from_slice(value);
}

impl Plan {
    pub(crate) fn new(kernel: &Kernel, launch: &Launch) -> Result<Plan, String> {
        let (size, descriptor) = (launch.workgroup, &kernel.descriptor);
        if !(1..=MAX_WORKGROUP).contains(&size.iter().fold(1u64, |product, &side| product.saturating_mul(side.into())))
        {
            return Err(format!("a workgroup has 1 to {MAX_WORKGROUP} work-items, and {size:?} has not"));
        }
        let work_items = match launch.grid {
            Grid::WorkItems(items) => items,
            Grid::Workgroups(groups) => match [0, 1, 2].map(|axis| groups[axis].checked_mul(size[axis])) {
                [Some(x), Some(y), Some(z)] => [x, y, z],
                _ => return Err("the grid has more than 2^32 work-items along one axis".into()),
            },
        };
        let workgroups = [0, 1, 2].map(|axis| work_items[axis].div_ceil(size[axis]));
        let count = workgroups
            .iter()
            .try_fold(1u64, |count, &side| count.checked_mul(side.into()))
            .filter(|&count| count < 1 << 40);
        let count = count.ok_or("the grid has more than the limit of 2^40 workgroups")?;
        if kernel.target.arch().has(Feature::ArchitectedIds) && workgroups[1].max(workgroups[2]) > 1 << 16 {
            return Err(format!("{} has at most 65536 workgroups along y and z", kernel.target.arch()));
        }
        super::limits::check(kernel, size, work_items)?;
        let scratch =
            u64::from(descriptor.scratch_bytes) + if descriptor.dynamic_stack { launch.stack_bytes.into() } else { 0 };
        if scratch > MAX_SCRATCH_BYTES {
            return Err(format!(
                "each lane would have {scratch} bytes of scratch, and the limit is {MAX_SCRATCH_BYTES}"
            ));
        }
        let (lds_bytes, scratch_bytes, template) = (0, scratch as u32, Wave::new(kernel.target));
        let (budget, rsrc2, kernarg, packet) = (launch.budget, descriptor.rsrc2, Vec::new(), Vec::new());
        let mut plan = Plan {
            workgroups,
            count,
            work_items,
            size,
            lds_bytes,
            scratch_bytes,
            budget,
            seed: launch.seed,
            kernarg,
            packet,
            template,
            rsrc2,
        };
        plan.pass_arguments(kernel, launch)?;
        plan.fill_packet();
        plan.fill_template(kernel);
        Ok(plan)
    }

    fn pass_arguments(&mut self, kernel: &Kernel, launch: &Launch) -> Result<(), String> {
        let (hidden, explicit) = (&kernel.interface.hidden, kernel.arguments());
        // Metadata that was written by hand often lists no arguments.
        if !explicit.is_empty() && explicit.len() != launch.arguments.len() {
            return Err(format!(
                "`{}` takes {} arguments, and {} were given",
                kernel.plain_name(),
                explicit.len(),
                launch.arguments.len()
            ));
        }
        let own_lds = u64::from(kernel.descriptor.lds_bytes);
        let mut lds = own_lds + u64::from(launch.dynamic_lds);
        for (position, argument) in launch.arguments.iter().enumerate() {
            let (bytes, align) = match argument {
                Argument::Pointer(address) => (address.to_le_bytes().to_vec(), 8),
                Argument::Value { bytes, align } => (bytes.clone(), *align),
                Argument::Local(bytes) => {
                    let align = explicit.get(position).and_then(|argument| argument.pointee_align);
                    let start = lds.next_multiple_of(align.unwrap_or(1).max(16).into());
                    lds = start + u64::from(*bytes);
                    ((start as u32).to_le_bytes().to_vec(), 4)
                }
            };
            let offset = match explicit.get(position) {
                Some(KernelArgument { size, kind, .. }) if *size != bytes.len() => {
                    return Err(format!(
                        "argument {position} of `{}` has {size} bytes ({kind}), and {} were given",
                        kernel.plain_name(),
                        bytes.len()
                    ));
                }
                Some(parameter) => parameter.offset,
                None => self.kernarg.len().next_multiple_of(align),
            };
            put(&mut self.kernarg, offset, &bytes);
        }
        let limit = u64::from(kernel.target.arch().lds_bytes());
        if lds > limit {
            return Err(format!("a workgroup would have {lds} bytes of LDS, and {} has {limit}", kernel.target.arch()));
        }
        // LDS is handed out in blocks, so a kernel may touch a little more than it asked for.
        self.lds_bytes = (lds as u32).next_multiple_of(kernel.target.arch().lds_granule());
        for parameter in hidden {
            let value = self.hidden(&parameter.kind["hidden_".len()..], lds - own_lds);
            put(&mut self.kernarg, parameter.offset, &value.to_le_bytes()[..parameter.size.min(8)]);
        }
        // Compilers load arguments in wide pieces, which may reach past the last one.
        let size = self.kernarg.len().max(kernel.descriptor.kernarg_bytes as usize).min(MAX_KERNARG_BYTES);
        self.kernarg.resize(size.next_multiple_of(64) + 64, 0);
        Ok(())
    }

    fn dimensions(&self) -> u16 {
        self.work_items.iter().rposition(|&side| side > 1).unwrap_or(0) as u16 + 1
    }

    /// A hidden argument. Those for a kernel that launches others are null.
    fn hidden(&self, kind: &str, dynamic_lds: u64) -> u64 {
        let along = kind
            .rsplit_once('_')
            .and_then(|(name, axis)| Some((name, ["x", "y", "z"].iter().position(|known| *known == axis)?)));
        match along.unwrap_or((kind, 0)) {
            ("block_count", axis) => (self.work_items[axis] / self.size[axis]).into(),
            ("group_size", axis) => self.size[axis].into(),
            ("remainder", axis) => (self.work_items[axis] % self.size[axis]).into(),
            ("grid_dims", _) => self.dimensions().into(),
            ("dynamic_lds_size", _) => dynamic_lds,
            ("shared_base", _) => SHARED_APERTURE.into(),
            ("private_base", _) => PRIVATE_APERTURE.into(),
            ("queue_ptr", _) => address_of(PACKET) + QUEUE as u64,
            ("multigrid_sync_arg", _) => address_of(PACKET) + GRID_SYNC as u64,
            ("hostcall_buffer", _) => address_of(HOSTCALL),
            ("printf_buffer", _) => address_of(PRINTF_BUFFER),
            ("heap_v1", _) => address_of(HEAP),
            _ => 0,
        }
    }

    fn fill_packet(&mut self) {
        const KERNEL_DISPATCH: u16 = 2;
        let [x, y, z] = self.size.map(|side| side as u16);
        let mut packet = vec![0; GRID_SYNC + 48];
        put(&mut packet, 0, bytemuck::cast_slice(&[KERNEL_DISPATCH, self.dimensions(), x, y, z]));
        put(&mut packet, 12, bytemuck::cast_slice(&self.work_items));
        put(&mut packet, 24, bytemuck::cast_slice(&[self.scratch_bytes, self.lds_bytes]));
        put(&mut packet, 40, &address_of(KERNARG).to_le_bytes());
        put(&mut packet, QUEUE + 0x40, bytemuck::cast_slice(&[SHARED_APERTURE, PRIVATE_APERTURE]));
        // There is one grid. Its work-items and its workgroups are counted on either side of the barrier's two dwords.
        let work_items = self.work_items.iter().fold(1u64, |product, &side| product.wrapping_mul(side.into()));
        put(&mut packet, GRID_SYNC + 12, &1u32.to_le_bytes());
        put(&mut packet, GRID_SYNC + 24, &work_items.to_le_bytes());
        put(&mut packet, GRID_SYNC + 40, &(self.count as u32).to_le_bytes());
        self.packet = packet;
    }

    fn fill_template(&mut self, kernel: &Kernel) {
        let pointer = |address: u64| vec![address as u32, (address >> 32) as u32];
        let dwords = kernel.descriptor.user_sgprs.iter().flat_map(|preset| match *preset {
            Preset::Zeros(count) => vec![0; count.into()],
            Preset::DispatchPacket => pointer(address_of(PACKET)),
            Preset::Queue => pointer(address_of(PACKET) + QUEUE as u64),
            Preset::Kernarg => pointer(address_of(KERNARG)),
            Preset::ScratchSize => vec![self.scratch_bytes],
            Preset::ScratchBuffer => super::scratch::resource(super::scratch::BASE).into(),
            Preset::ScratchBase => pointer(super::scratch::BASE),
            Preset::Preloaded(index) => {
                vec![self.kernarg.as_chunks::<4>().0.get(index).map_or(0, |dword| u32::from_le_bytes(*dword))]
            }
            Preset::Value(value) => vec![value],
        });
        (0..32).zip(dwords).for_each(|(code, dword)| self.template.set(Reg::Sgpr(code), dword.into()));
        self.template.set(Reg::Mode, kernel.descriptor.mode.into());
        self.template.set(Reg::Pc, kernel.loaded.code.base.wrapping_add(kernel.descriptor.entry));
        set_apertures(&mut self.template);
        if let Some(code) = scratch_offset_sgpr(kernel.target.arch(), self.rsrc2) {
            super::scratch::give_offset(&mut self.template, code);
        }
    }

    pub(crate) fn target(&self) -> Target {
        self.template.target()
    }

    /// How many waves a whole workgroup has.
    pub(crate) fn waves(&self) -> u32 {
        self.size.iter().product::<u32>().div_ceil(self.target().wave().lanes())
    }

    /// A workgroup's position and its size, which is smaller at the far edges of a grid of work-items.
    pub(crate) fn workgroup(&self, number: u64) -> ([u32; 3], [u32; 3]) {
        let [across, down, _] = self.workgroups.map(u64::from);
        let position = [number % across, number / across % down, number / across / down].map(|id| id as u32);
        (position, [0, 1, 2].map(|axis| self.size[axis].min(self.work_items[axis] - position[axis] * self.size[axis])))
    }

    /// How many VGPRs hold the work-item's ids.
    fn id_registers(&self) -> u16 {
        if self.target().arch().has(Feature::SeparateIds) { (self.rsrc2 >> 11 & 3).min(2) as u16 + 1 } else { 1 }
    }

    /// The packed ids of each work-item of a workgroup of this size.
    pub(super) fn work_item_ids(&self, [x, y, z]: [u32; 3]) -> Vec<u32> {
        let wanted = u32::MAX >> (22 - 10 * (self.rsrc2 >> 11 & 3).min(2));
        (0..x * y * z).map(|item| ((item % x) | (item / x % y) << 10 | (item / x / y) << 20) & wanted).collect()
    }

    /// The registers that have a value when a wave starts. The others hold what an earlier wave left in them.
    pub(crate) fn inputs(&self, kernel: &Kernel) -> impl Iterator<Item = Reg> {
        let dwords = |preset: &Preset| match *preset {
            Preset::Zeros(count) => count,
            Preset::ScratchBuffer => 4,
            Preset::DispatchPacket | Preset::Queue | Preset::Kernarg | Preset::ScratchBase => 2,
            Preset::ScratchSize | Preset::Preloaded(_) | Preset::Value(_) => 1,
        };
        let user = 0..kernel.descriptor.user_sgprs.iter().map(dwords).fold(0, u8::saturating_add).min(32);
        let system = system_sgprs(self.rsrc2).map(|(code, _)| code);
        let sgprs = user.chain(system).chain(scratch_offset_sgpr(kernel.target.arch(), self.rsrc2)).map(Reg::Sgpr);
        let vgprs = (0..self.id_registers()).map(Reg::Vgpr);
        sgprs.chain(vgprs).chain((0..16).map(Reg::ttmp)).chain([Reg::EXEC_LO, Reg::EXEC_HI, Reg::Mode])
    }

    /// Gives wave `number` of `count` its initial state. `ids` has an element for each of its work-items.
    pub(super) fn start(&self, wave: &mut Wave, [x, y, z]: [u32; 3], (number, count): (u32, u32), ids: &[u32]) {
        wave.reset_to(&self.template);
        wave.set_exec(u64::MAX >> (64 - ids.len()));
        wave.vgpr_mut(0)[..ids.len()].copy_from_slice(ids);
        for axis in (0..self.id_registers()).filter(|_| self.id_registers() > 1) {
            wave.vgpr_mut(axis).iter_mut().zip(ids).for_each(|(lane, packed)| *lane = packed >> (10 * axis) & 0x3ff);
        }
        let info = u32::from(number == 0) << 31 | number << 20 | count;
        for (code, input) in system_sgprs(self.rsrc2) {
            let value = if let SystemSgpr::WorkgroupId(axis) = input { [x, y, z][axis] } else { info };
            wave.set(Reg::Sgpr(code), value.into());
        }
        if self.target().arch().has(Feature::ArchitectedIds) {
            [(7, z << 16 | y), (8, 1 << 30 | number << 25), (9, x)]
                .into_iter()
                .for_each(|(ttmp, value)| wave.set(Reg::ttmp(ttmp), value.into()));
        }
    }
}
