//! Shields the emulator from the caller's floating-point settings.
//!
//! Rust assumes nearest-even with denormals kept, and the fast executor uses the host's arithmetic. A foreign caller
//! may have other settings: `-ffast-math` and PyTorch's `set_flush_denormal` both turn flushing on.

#[cfg(target_arch = "x86_64")]
mod control {
    /// MXCSR with every exception masked and nothing else set.
    pub(super) const DEFAULT: u64 = 0x1f80;

    pub(super) fn replace(new: u64) -> u64 {
        let (new, mut old) = (new as u32, 0u32);
        // SAFETY: both pointers are to live dwords, and the value is the default or one that was read from MXCSR.
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new) };
        old.into()
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    pub(super) const DEFAULT: u64 = 0;

    pub(super) fn replace(new: u64) -> u64 {
        let old;
        // SAFETY: the value is the default or one that was read from FPCR.
        unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new) };
        old
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub(super) const DEFAULT: u64 = 0;

    pub(super) fn replace(_: u64) -> u64 {
        DEFAULT
    }
}

/// Works under the default settings, which new threads inherit, and then puts the caller's back.
#[inline(never)]
pub fn with_default_floats<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(u64);
    impl Drop for Restore {
        fn drop(&mut self) {
            control::replace(self.0);
        }
    }
    let _restore = Restore(control::replace(control::DEFAULT));
    work()
}
