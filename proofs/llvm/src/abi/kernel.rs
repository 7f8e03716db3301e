//! What a kernel starts with: its arguments in memory, pointers in SGPRs, and the ids of its work-items.

use std::collections::BTreeMap;

use waveproof_program::{Descriptor, SystemSgpr, UserSgpr, system_sgprs};
use waveproof_prover::{FixedMemory, Readable};
use waveproof_semantics::Feature;
use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value};

use super::{Interface, Launch};
use crate::ll::{Attributes, Ty};

const MAX_ARGUMENT_BYTES: u64 = 4096;
const HIDDEN_ARGUMENT_BYTES: u64 = 256;
/// Where the arguments start for a triple that names no operating system.
const LEGACY_ARGUMENT_OFFSET: u64 = 36;
const PACKET_BYTES: u64 = 64;
const AXES: [&str; 3] = ["x", "y", "z"];

/// The segment of arguments starts at a multiple of this, so the last piece of that size lies in one page.
const ARGUMENT_ALIGNMENT: u64 = 16;

/// Which inputs a side has asked for: by its descriptor, or else as LLVM derives them from the function's attributes.
struct Requests<'a>(Option<&'a Descriptor>, &'a Attributes<'a>);

impl Requests<'_> {
    fn user_sgprs(&self, has_buffer: bool) -> Vec<UserSgpr> {
        use UserSgpr::*;
        let usual =
            [(DispatchPacket, "dispatch-ptr"), (Queue, "queue-ptr"), (Kernarg, ""), (DispatchId, "dispatch-id")];
        let kept = usual.into_iter().filter(|(_, name)| !self.1.has(&format!("amdgpu-no-{name}")));
        self.0.map_or_else(
            || has_buffer.then_some(ScratchBuffer).into_iter().chain(kept.map(|it| it.0)).collect(),
            Descriptor::user_sgprs,
        )
    }

    /// How many of the work-item's ids it gets.
    fn axes(&self) -> usize {
        let wanted = AXES.iter().rposition(|axis| !self.1.has(&format!("amdgpu-no-workitem-id-{axis}"))).unwrap_or(0);
        1 + self.0.map_or(wanted, |descriptor| descriptor.get("system_vgpr_workitem_id").min(2) as usize)
    }
}

/// The workgroup's ids, on the chips where they stay in trap temporaries.
pub(super) fn architected_ids(g: &mut Graph) -> [Value; 3] {
    let (x, both) = (g.input(Reg::ttmp(9)), g.input(Reg::ttmp(7)));
    let [y, z] = [0, 16].map(|low| g.extract(both, low, 16)).map(|id| g.zext(id, 32));
    [x, y, z]
}

/// What the work-item's ids are below, by the size of workgroup that a function allows.
pub(super) fn id_limits(attributes: &Attributes<'_>) -> [u128; 3] {
    let flat =
        attributes.text("amdgpu-flat-work-group-size").and_then(|text| text.rsplit(',').next()?.trim().parse().ok());
    let required = attributes.integers("reqd_work_group_size").unwrap_or_default();
    [0, 1, 2].map(|axis| required.get(axis).copied().or(flat).unwrap_or(1024).clamp(1, 1024) as u128)
}

fn bytes_of(g: &mut Graph, value: Value) -> Vec<Value> {
    (0..g.width(value) / 8).map(|byte| g.extract(value, 8 * byte, 8)).collect()
}

impl Interface<'_, '_> {
    pub(super) fn launch(&mut self, launch: &Launch<'_, '_>) -> Result<(), String> {
        let has_system = ["amdhsa", "amdpal", "mesa3d"].iter().any(|system| launch.triple.contains(system));
        let offset =
            if has_system || launch.descriptors.iter().any(Option::is_some) { 0 } else { LEGACY_ARGUMENT_OFFSET };
        let is_hsa = launch.triple.contains("amdhsa") || launch.descriptors.iter().any(Option::is_some);
        let (memory, size) = self.lay_out_arguments(offset, if is_hsa { 8 } else { 4 }, launch.aligned)?;
        let requests = launch.descriptors.map(|descriptor| Requests(descriptor, &self.function.attributes));
        let (g, target) = (&mut self.comparison.graph, self.comparison.target);
        let is_architected = target.arch().has(Feature::ArchitectedIds);
        let (start, when) = (memory.start(), g.truth(true));
        let size = launch.descriptors[1].map_or(size, |descriptor| descriptor.get("kernarg_size"));
        self.comparison.readable.push(Readable { start, bytes: size.next_multiple_of(ARGUMENT_ALIGNMENT), when });
        let mut shared = BTreeMap::from([(UserSgpr::Kernarg, start)]);
        let groups = if is_architected { architected_ids(g) } else { AXES.map(|_| g.var(Type::B32, false)) };
        let (group_info, mut places) = (g.var(Type::B32, false), Vec::new());
        let reads_packet = self.function.body.globals().any(|name| name == "llvm.amdgcn.dispatch.ptr");
        for (((side, entry), inputs), rsrc2) in
            requests.iter().zip(&mut self.entries).zip(&launch.scalar_inputs).zip(launch.requests)
        {
            let (mut next, count) = (0, side.0.map_or(u8::MAX, |descriptor| descriptor.get("user_sgpr_count") as u8));
            for input in side.user_sgprs(launch.gives_scratch_buffer(target)) {
                let dwords = input.dwords();
                let value = match input {
                    // The hardware sets no more of them than the count says.
                    _ if next + dwords > count => break,
                    UserSgpr::Preloaded(_) if !launch.preloads => break,
                    UserSgpr::Preloaded(index) => {
                        let address = g.with(Op::Add, start, 4 * index as u128);
                        memory.read(g, address, 4).ok_or("a preload from beyond the arguments")?
                    }
                    _ => *shared.entry(input).or_insert_with(|| g.var(Type::bits(32 * u32::from(dwords)), false)),
                };
                (0..dwords)
                    .for_each(|dword| entry.set(Reg::Sgpr(next + dword), g.extract(value, 32 * u32::from(dword), 32)));
                // Older versions of `llc` dropped inputs that the attributes do not rule out.
                let is_elsewhere = !inputs.is_empty() && !inputs.contains(&Reg::Sgpr(next)) && !reads_packet;
                if value == start && side.0.is_none() && is_elsewhere && !self.function.parameters.is_empty() {
                    return Err(format!(
                        "a kernel without a descriptor that does not load its arguments through s{next}"
                    ));
                }
                places.extend((value == start).then(|| format!("s[{next}:{}]", next + 1)));
                next += dwords;
            }
            for (code, input) in rsrc2.into_iter().flat_map(system_sgprs) {
                match input {
                    SystemSgpr::WorkgroupId(_) if is_architected => {}
                    SystemSgpr::WorkgroupId(axis) => entry.set(Reg::Sgpr(code), groups[axis]),
                    SystemSgpr::WorkgroupInfo => entry.set(Reg::Sgpr(code), group_info),
                }
            }
            side.0.into_iter().for_each(|descriptor| super::give_to_kernel(g, target, entry, descriptor));
        }
        if is_architected || launch.requests.iter().all(Option::is_some) {
            self.inputs.intrinsics.extend(AXES.iter().map(|axis| format!("workgroup.id.{axis}")).zip(groups));
        }
        let pointers = [
            (UserSgpr::DispatchPacket, "dispatch.ptr"),
            (UserSgpr::Queue, "queue.ptr"),
            (UserSgpr::DispatchId, "dispatch.id"),
        ];
        for (input, name) in
            pointers.into_iter().filter(|_| launch.is_stated || requests.iter().all(|side| side.0.is_some()))
        {
            // If the code has not asked for it, the IR's is some value that the code does not have.
            self.inputs
                .intrinsics
                .insert(name.into(), shared.get(&input).copied().unwrap_or_else(|| g.var(Type::B64, false)));
        }
        let packet = shared.get(&UserSgpr::DispatchPacket);
        self.comparison.readable.extend(packet.map(|&start| Readable { start, bytes: PACKET_BYTES, when }));
        places.dedup();
        self.notes.push(format!(
            "the arguments are {offset} bytes after the address in {}, and nothing writes them",
            if places.is_empty() { "no register".into() } else { places.join(" and ") }
        ));
        if !launch.aligned.is_empty() {
            self.notes.push("pointer arguments are aligned as their accesses say".into());
        }
        self.give_ids(requests.map(|side| side.axes()));
        Ok(())
    }

    /// Makes variables of the arguments, and gives their segment and its size. The hidden ones follow the others, at a
    /// multiple of `hidden_alignment`.
    fn lay_out_arguments(
        &mut self,
        first: u64,
        hidden_alignment: u64,
        aligned: &BTreeMap<usize, u32>,
    ) -> Result<(FixedMemory, u64), String> {
        let (g, mut end, mut known) = (&mut self.comparison.graph, 0u64, BTreeMap::new());
        for (index, parameter) in self.function.parameters.iter().enumerate() {
            let (ty, attributes) = (&parameter.ty, &parameter.attributes);
            let start = end.next_multiple_of(ty.alignment());
            end = start.saturating_add(ty.size());
            if end > MAX_ARGUMENT_BYTES || attributes.has("byref") || attributes.has("byval") {
                return Err(format!(
                    "an argument that is `byref`, or more than {MAX_ARGUMENT_BYTES} bytes of arguments"
                ));
            }
            let fits = |scalars: &Vec<(&Ty, u64)>| scalars.iter().all(|(_, offset)| offset.is_multiple_of(8));
            let mut scalar = |(ty, offset): (&Ty, u64)| {
                let zeros = aligned.get(&index).copied().unwrap_or(0);
                let is_narrow = self.inputs.has_narrow_pointers && matches!(ty, Ty::Pointer(1 | 4));
                let value = g.var(Type::bits(if is_narrow { 48 } else { ty.width() } - zeros), false);
                let mut value = g.zext(value, ty.width() - zeros);
                if zeros > 0 {
                    let low = g.int(zeros, 0);
                    value = g.concat(value, low);
                }
                let stored = g.zext(value, ty.width().next_multiple_of(8));
                known.extend((first + start + offset / 8..).zip(bytes_of(g, stored)));
                value
            };
            self.inputs
                .arguments
                .push(ty.scalars().ok().filter(fits).map(|all| all.into_iter().map(&mut scalar).collect()));
        }
        let hidden = first + end.next_multiple_of(hidden_alignment);
        let mut bytes = Vec::new();
        for dword in 0..(hidden + HIDDEN_ARGUMENT_BYTES) / 4 {
            let other = g.var(Type::B32, false);
            let others = (4 * dword..).zip(bytes_of(g, other));
            bytes.extend(others.map(|(offset, other)| known.get(&offset).copied().unwrap_or(other)));
        }
        let memory = FixedMemory::new(g, bytes);
        let start = memory.start();
        self.inputs.intrinsics.insert("kernarg.segment.ptr".into(), start);
        self.inputs.intrinsics.insert("implicitarg.ptr".into(), g.with(Op::Add, start, hidden.into()));
        self.comparison.fixed_memory = Some(memory.clone());
        let has_hidden = !self.function.attributes.has("amdgpu-no-implicitarg-ptr");
        Ok((memory, if has_hidden { hidden + HIDDEN_ARGUMENT_BYTES } else { first + end }))
    }

    /// Packs the work-item's ids into `v0`, or gives each its own register, as many as each side has asked for.
    fn give_ids(&mut self, axes: [usize; 2]) {
        let (limits, g) = (id_limits(&self.function.attributes), &mut self.comparison.graph);
        let input = g.input(Reg::Vgpr(0));
        let mut packed = input;
        for (index, (axis, limit)) in AXES.into_iter().zip(limits).enumerate() {
            let field = g.extract(input, 10 * index as u32, 10);
            let id = if limit < 1024 { g.with(Op::URem, field, limit) } else { field };
            packed = g.insert(packed, 10 * index as u32, id);
            self.inputs.intrinsics.insert(format!("workitem.id.{axis}"), g.zext(id, 32));
        }
        let are_separate = self.comparison.target.arch().has(Feature::SeparateIds);
        for (count, entry) in axes.into_iter().zip(&mut self.entries) {
            let (registers, width) = if are_separate { (count as u16, 10) } else { (1, 10 * count as u32) };
            for index in 0..registers {
                let ids = g.extract(packed, 10 * u32::from(index), width);
                entry.set(Reg::Vgpr(index), g.zext(ids, 32));
            }
        }
        let place = if are_separate { "v0 to v2 have" } else { "v0 has" };
        self.notes
            .push(format!("{place} the work-item's ids, below {}", limits.map(|limit| limit.to_string()).join(", ")));
    }
}
