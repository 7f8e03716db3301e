//! The extracted semantics of AMD GPUs, embedded as text.
