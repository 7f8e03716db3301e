//! An emulator for AMD GPU waves and kernels.
