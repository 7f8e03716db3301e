//! What a kernel starts with: its arguments in memory, pointers in SGPRs, and the ids of its work-items.

use std::collections::BTreeMap;

use waveproof_encoding::Kernel;
use waveproof_proofs::FixedMemory;
use waveproof_semantics::Arch;
use waveproof_semantics::ir::{Graph, Op, Reg, Type, Value};

use super::{Interface, Launch};
use crate::ll::{Attributes, Token, Ty};

const MAX_ARGUMENT_BYTES: u64 = 4096;
const HIDDEN_ARGUMENT_BYTES: u64 = 256;
/// Where the arguments start for a triple that names no operating system.
const LEGACY_ARGUMENT_OFFSET: u64 = 36;
const AXES: [&str; 3] = ["x", "y", "z"];

/// In the order of their registers, each with its size in dwords.
const USER_SGPRS: [(&str, u8); 7] = [
    ("private_segment_buffer", 4),
    ("dispatch_ptr", 2),
    ("queue_ptr", 2),
    ("kernarg_segment_ptr", 2),
    ("dispatch_id", 2),
    ("flat_scratch_init", 2),
    ("private_segment_size", 1),
];

/// Which inputs a side has asked for: by its descriptor, or else as LLVM derives them from the function's attributes.
struct Requests<'a>(Option<&'a Kernel>, &'a Attributes<'a>);

impl Requests<'_> {
    fn setting(&self, name: &str) -> Option<i64> {
        self.0?.settings.iter().find(|(other, _)| other == name).map(|&(_, value)| value)
    }

    fn has_user_sgpr(&self, name: &str) -> bool {
        match name {
            _ if self.0.is_some() => self.setting(&format!("user_sgpr_{name}")) == Some(1),
            "dispatch_ptr" | "queue_ptr" | "dispatch_id" => {
                !self.1.has(&format!("amdgpu-no-{}", name.replace('_', "-")))
            }
            _ => name == "kernarg_segment_ptr",
        }
    }

    /// How many of the work-item's ids are in `v0`.
    fn axes(&self) -> usize {
        let wanted = AXES.iter().rposition(|axis| !self.1.has(&format!("amdgpu-no-workitem-id-{axis}"))).unwrap_or(0);
        1 + self.0.map_or(wanted, |_| self.setting("system_vgpr_workitem_id").unwrap_or(0).clamp(0, 2) as usize)
    }
}

/// The workgroup's ids on RDNA4, where they stay in trap temporaries.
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
    pub(super) fn launch(&mut self, launch: &Launch<'_>) -> Result<(), String> {
        let has_system = ["amdhsa", "amdpal", "mesa3d"].iter().any(|system| launch.triple.contains(system));
        let offset =
            if has_system || launch.descriptors.iter().any(Option::is_some) { 0 } else { LEGACY_ARGUMENT_OFFSET };
        let start = self.lay_out_arguments(offset, launch.aligned)?;
        let requests = launch.descriptors.map(|descriptor| Requests(descriptor, &self.function.attributes));
        let (g, is_rdna4) = (&mut self.comparison.graph, self.comparison.target.arch() == Arch::Rdna4);
        let mut shared = BTreeMap::from([("kernarg_segment_ptr", start)]);
        let groups = if is_rdna4 { architected_ids(g) } else { AXES.map(|_| g.var(Type::B32, false)) };
        let mut places = Vec::new();
        let reads_packet = self.function.body.0.contains(&Token::Global("llvm.amdgcn.dispatch.ptr"));
        for ((side, entry), bases) in requests.iter().zip(&mut self.entries).zip(&launch.scalar_bases) {
            let mut next = 0;
            for (name, dwords) in USER_SGPRS.into_iter().filter(|(name, _)| side.has_user_sgpr(name)) {
                let value = *shared.entry(name).or_insert_with(|| g.var(Type::bits(32 * u32::from(dwords)), false));
                (0..dwords)
                    .for_each(|dword| entry.set(Reg::Sgpr(next + dword), g.extract(value, 32 * u32::from(dword), 32)));
                // Older versions of `llc` dropped inputs that the attributes do not rule out.
                let is_elsewhere = !bases.is_empty() && !bases.contains(&Reg::Sgpr(next)) && !reads_packet;
                if value == start && side.0.is_none() && is_elsewhere && !self.function.parameters.is_empty() {
                    return Err(format!(
                        "a kernel without a descriptor that does not load its arguments through s{next}"
                    ));
                }
                places.extend((value == start).then(|| format!("s[{next}:{}]", next + 1)));
                next += dwords;
            }
            let mut next = side.setting("user_sgpr_count").map_or(next, |count| count.clamp(0, 32) as u8);
            for (axis, id) in AXES.into_iter().zip(groups).filter(|_| side.0.is_some() && !is_rdna4) {
                if side.setting(&format!("system_sgpr_workgroup_id_{axis}")).unwrap_or((axis == "x").into()) == 1 {
                    entry.set(Reg::Sgpr(next), id);
                    next += 1;
                }
            }
        }
        if is_rdna4 || requests.iter().all(|side| side.0.is_some()) {
            self.inputs.intrinsics.extend(AXES.iter().map(|axis| format!("workgroup.id.{axis}")).zip(groups));
        }
        if requests.iter().all(|side| side.0.is_some() && side.has_user_sgpr("dispatch_ptr")) {
            self.inputs.intrinsics.extend(shared.get("dispatch_ptr").map(|&packet| ("dispatch.ptr".into(), packet)));
        }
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

    /// Makes variables of the arguments, and gives the address of their segment.
    fn lay_out_arguments(&mut self, first: u64, aligned: &BTreeMap<usize, u32>) -> Result<Value, String> {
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
                let mut value = g.var(Type::bits(ty.width() - zeros), false);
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
        let hidden = first + end.next_multiple_of(8);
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
        (self.comparison.fixed_memory, self.inputs.fixed_memory) = (Some(memory.clone()), Some(memory));
        Ok(start)
    }

    /// Packs the work-item's ids into `v0`, as many as each side has asked for.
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
        for (count, entry) in axes.into_iter().zip(&mut self.entries) {
            let ids = g.extract(packed, 0, if count == 3 { 32 } else { 10 * count as u32 });
            entry.set(Reg::Vgpr(0), g.zext(ids, 32));
        }
        self.notes
            .push(format!("v0 has the work-item's ids, below {}", limits.map(|limit| limit.to_string()).join(", ")));
    }
}
