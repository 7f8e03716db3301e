//! A prover for rewrites of AMD GPU assembly.
