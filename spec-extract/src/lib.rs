//! Readers that turn AMD's GPU manuals into waveproof's snapshots.
