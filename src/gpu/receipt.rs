//! How a dispatch shows that it ran. Some systems drop work and report no error, so the host gives
//! each dispatch a ticket, and checks the receipt that the shader writes.
//!
//! Both structs have twins in `entry/receipt.wgsl`, which explains their fields.

use super::pipeline::Pipeline;
use crate::kernel::program::Quad;
use crate::tip5::reference::State;
use crate::{Element, Error, Params, Result};
use bytemuck::{Pod, Zeroable};
use std::sync::atomic::{AtomicU32, Ordering};

/// What the host tells a dispatch, and later checks its receipt against.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ticket {
    pub(super) number: u32,
    pub(super) count: u32,
    pub(super) probe: u32,
    pub(super) workgroups: u32,
}

/// What a dispatch writes back.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Receipt {
    pub(super) before: [Quad; 4],
    pub(super) after: [u64; 5],
    pub(super) stored: [u64; 5],
    pub(super) ticket_number: u32,
    pub(super) workgroups_run: u32,
    padding: [u32; 2],
}

impl Ticket {
    /// A ticket with a new number, for a dispatch over `count` items. There must be at least one.
    pub(super) fn issue(pipeline: &Pipeline, count: u32) -> Self {
        static NUMBERS: AtomicU32 = AtomicU32::new(1);
        let number = NUMBERS.fetch_add(1, Ordering::Relaxed);
        // A multiplicative hash of the number picks the probe, so that in time the probes are
        // computed on every core of the GPU.
        let scattered = number.wrapping_mul(0x9e37_79b9);
        Self {
            number,
            count,
            probe: ((u64::from(scattered) * u64::from(count)) >> 32) as u32,
            workgroups: pipeline.workgroups(count),
        }
    }

    /// Fails unless the receipt is this dispatch's, and all of its workgroups ran.
    pub(super) fn check(&self, receipt: &Receipt) -> Result<()> {
        let run = receipt.workgroups_run;
        let workgroups = self.workgroups;
        let cause = if receipt.ticket_number != self.number {
            "it did not run a dispatch".into()
        } else if run != workgroups {
            format!("it ran {run} of {workgroups} workgroups")
        } else {
            return Ok(());
        };
        Err(Error::WrongResult(cause))
    }
}

impl Receipt {
    /// Fails unless the reference's permutation of `before` begins with the words of `after`.
    pub(super) fn check_permutation(&self, params: Params) -> Result<()> {
        let mut state: State = std::array::from_fn(|lane| {
            let Quad { lo, hi } = self.before[lane / 4];
            Element::reduce(u128::from(hi[lane % 4]) << 32 | u128::from(lo[lane % 4]))
        });
        params.permute(&mut state);
        match state.map(Element::word).starts_with(&self.after) {
            true => Ok(()),
            false => Err(Error::WrongResult(
                "a permutation has another result on the CPU".into(),
            )),
        }
    }
}
