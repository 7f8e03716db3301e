//! Refuses a grid that a kernel's metadata forbids. The compiler has relied on those limits.

use crate::Kernel;
use crate::module::Preset;

pub(super) fn check(kernel: &Kernel, size: [u32; 3], work_items: [u32; 3]) -> Result<(), String> {
    let (name, interface, count) = (kernel.plain_name(), &kernel.interface, size.iter().product::<u32>());
    if let Some(required) = interface.required_workgroup.filter(|&required| required != size) {
        return Err(format!("`{name}` was compiled for workgroups of {required:?} only, and the launch has {size:?}"));
    } else if let Some(most) = interface.max_workgroup.filter(|&most| count > most) {
        return Err(format!(
            "`{name}` was compiled for workgroups of at most {most} work-items, and the launch has {count}"
        ));
    }
    // Code that cannot find out the size of its workgroup does the same in a partial one.
    let reads_size = kernel.descriptor.user_sgprs.contains(&Preset::DispatchPacket)
        || interface.hidden.iter().any(|argument| argument.kind.starts_with("hidden_group_size"));
    for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
        let (items, side) = (work_items[axis], size[axis]);
        if let Some(most) = interface.max_workgroups[axis].filter(|&most| items.div_ceil(side) > most) {
            return Err(format!(
                "`{name}` was compiled for at most {most} workgroups along {letter}, and the launch has {}",
                items.div_ceil(side)
            ));
        } else if interface.is_uniform && reads_size && items % side != 0 {
            return Err(format!(
                "`{name}` was compiled for whole workgroups, and {side} does not divide the {items} work-items along \
                 {letter}; round the grid up, or compile with -fno-offload-uniform-block"
            ));
        }
    }
    Ok(())
}
