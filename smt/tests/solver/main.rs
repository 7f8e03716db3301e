//! The back end through its public interface.

mod encodings;
mod limits;
mod waves;
