//! The language of AMD's GPU manuals: parser, type checker and lowering.
