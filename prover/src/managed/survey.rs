//! What a machine has room for. `tip5-prover check` prints it, and it is not stable interface.

use crate::Prover;
use crate::memory::{TRACE_BYTES_PER_ROW, free_host_bytes};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use tip5_gpu::DeviceKind;

/// The logarithms of the heights that are surveyed: from a block's last proof to the largest
/// payment's.
const LOG2_HEIGHTS: RangeInclusive<u32> = 19..=23;

/// A device's memory, and which proofs fit in it. Sizes are in bytes.
#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub device: String,
    /// Whether the card's memory is the host's too.
    pub is_unified: bool,
    /// What is free on the card and its whole size, if the driver tells.
    pub card: Option<[u64; 2]>,
    pub free_on_host: u64,
    /// For each height's logarithm, what a proof takes or why it does not fit.
    pub proofs: Vec<(u32, Result<Footprint, String>)>,
}

/// The bytes that one proof takes.
#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub struct Footprint {
    pub on_card: u64,
    pub on_host: u64,
    /// Whether some of the tables stay in the host's memory, as the card is too small for them.
    pub is_spilled: bool,
}

impl Survey {
    /// Surveys the host's memory for the stock prover.
    pub fn of_cpu() -> Self {
        let free_on_host = free_host_bytes();
        let footprint = |log2_height: u32| {
            let fit = crate::stock::bytes_if_fitting(log2_height, free_on_host);
            let footprint = fit.map(|on_host| Footprint {
                on_card: 0,
                on_host,
                is_spilled: false,
            });
            (log2_height, footprint.map_err(cause))
        };
        Self {
            device: "the CPU".to_owned(),
            is_unified: false,
            card: None,
            free_on_host,
            proofs: LOG2_HEIGHTS.map(footprint).collect(),
        }
    }

    pub(super) fn of_gpu(prover: &Prover) -> Self {
        let room = prover.room();
        let footprint = |log2_height: u32| {
            let plan = room.beside_trace(log2_height).plan(log2_height);
            let footprint = plan.map(|plan| Footprint {
                on_card: plan.card_bytes(),
                on_host: plan.host_bytes() + (TRACE_BYTES_PER_ROW << log2_height),
                is_spilled: plan.spilled_bytes() > 0,
            });
            (log2_height, footprint.map_err(|it| cause(it.into_error())))
        };
        Self {
            device: prover.device().name.clone(),
            is_unified: prover.device().kind != DeviceKind::Discrete,
            card: room.budget.map(|budget| [budget.free, budget.total]),
            free_on_host: room.host,
            proofs: LOG2_HEIGHTS.map(footprint).collect(),
        }
    }
}

/// The text of why a proof does not fit. It leaves out the height, which the survey lists beside
/// it.
fn cause(error: crate::Error) -> String {
    match error {
        crate::Error::DoesNotFit { cause, .. } => cause,
        other => other.to_string(),
    }
}
