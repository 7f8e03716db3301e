//! What the snapshots mean, run on the reference interpreter and compared with the host and with outside data.

mod chapters;
mod chips;
mod division;
mod every_opcode;
mod examples;
mod floats;
mod generations;
mod integers;
mod lanes;
mod machine;
mod matrices;
mod memory;
mod products;
mod vectors;
