//! The manual's examples in Rust, as doctests.

#[doc = include_str!("../docs/rust.md")]
struct Rust;

#[doc = include_str!("../docs/builder.md")]
struct Builder;

#[doc = include_str!("../docs/bifrost.md")]
struct Bifrost;
