//! What a run of a program starts from.

use triton_vm::prelude::{Claim, NonDeterminism, Program};

/// A program and its inputs.
#[derive(Clone, Copy)]
pub(crate) struct RunInputs<'a> {
    pub(crate) claim: &'a Claim,
    pub(crate) program: &'a Program,
    pub(crate) secrets: &'a NonDeterminism,
}
