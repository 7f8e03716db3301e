//! The Z3 and SMT-LIB back end of waveproof's IR.
