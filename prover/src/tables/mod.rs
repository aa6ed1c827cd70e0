//! The original columns of the main table, as Triton VM's specification defines them. The host
//! makes their rows from a [`Trace`], and uploads them.
//!
//! They are nine tables side by side, each padded to the same height. The processor table has a row
//! for each cycle. The other eight each vouch for something that it relies on: the program, the
//! three memories, hashing with its two lookup tables, and operations on 32-bit numbers.

mod hash;
mod memory;
mod processor;
mod u32;
mod writer;

use crate::gpu::ProofGpu;
use crate::polynomials::Polynomials;
use crate::{Result, Trace};
use std::sync::OnceLock;
use writer::TableWriter;

/// Calls `allocate` for a main table of this height, fills its original columns, and returns it.
///
/// The memory tables take longest to prepare, so other cores start on them before anything else,
/// even the allocation.
pub(crate) fn fill(
    gpu: &ProofGpu,
    trace: &Trace,
    height: usize,
    allocate: impl FnOnce() -> Result<Vec<Polynomials>>,
) -> Result<Vec<Polynomials>> {
    let memories = OnceLock::new();
    let table = rayon::in_place_scope(|scope| {
        scope.spawn(|_| {
            memories.get_or_init(|| memory::Memories::new(trace, height));
        });
        let table = allocate().and_then(|table| {
            write_all_but_memories(&TableWriter::new(gpu, &table), trace)?;
            // Use the wait for the memory tables to allocate the buffers of later stages.
            while memories.get().is_none() && gpu.fill_an_order() {}
            Ok(table)
        });
        gpu.monitor.on_host();
        table
    })?;
    gpu.monitor.on_gpu();
    let memories = memories.get().expect("a scope waits for its tasks");
    memories.write(&TableWriter::new(gpu, &table), trace)?;
    Ok(table)
}

fn write_all_but_memories(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    processor::write_program(writer, trace)?;
    processor::write_processor(writer, trace)?;
    hash::write_hash(writer, trace)?;
    hash::write_lookups(writer, trace)?;
    u32::write(writer, trace)
}
