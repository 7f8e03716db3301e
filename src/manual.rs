//! The manual's examples in Rust, as doctests.

/// The README's program, on the kernel that the README compiles.
///
/// ```
/// mod program {
///     include!(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/saxpy.rs"));
///     pub(crate) fn run() {
///         main().unwrap()
///     }
/// }
///
/// let folder = tempfile::tempdir().unwrap();
/// std::env::set_current_dir(&folder).unwrap();
/// let mut clang = std::process::Command::new("clang-22");
/// clang.args("-target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -c".split(' '));
/// match clang.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/saxpy.cl")).status() {
///     Ok(_) => program::run(),
///     Err(_) => eprintln!("skipped: clang-22 is not installed"),
/// }
/// ```
struct Readme;

#[doc = include_str!("../docs/rust.md")]
struct Rust;

#[doc = include_str!("../docs/builder.md")]
struct Builder;

#[doc = include_str!("../docs/bifrost.md")]
struct Bifrost;
