//! The hash table, and the two tables that prove its S-box.
//!
//! The hash table has a row for the state before each round of a permutation, and one for the state
//! after the last. Tip5 *splits* the first four lanes of a state, and maps each of their bytes
//! through a fixed table. The hash table holds those lanes as 16-bit *limbs*, and looks them up in
//! the cascade table. That looks each limb's two bytes up in the lookup table.

use super::writer::{TableWriter, row};
use crate::field::{Base, inverses};
use crate::trace::{HashPart, HashStep, Tip5State};
use crate::{Result, Trace};
use num_traits::{ConstOne, ConstZero};
use triton_vm::air::table::hash::HashTableMode;
use triton_vm::air::table::{HASH_TABLE_END, HASH_TABLE_START};
use triton_vm::air::table_column::{
    CascadeMainColumn, HashMainColumn, LookupMainColumn, MasterMainColumn,
};
use triton_vm::isa::instruction::Instruction;
use triton_vm::prelude::Tip5;
use triton_vm::prelude::tip5::{
    LOOKUP_TABLE, NUM_SPLIT_AND_LOOKUP as SPLIT, ROUND_CONSTANTS, STATE_SIZE,
};

const WIDTH: usize = HASH_TABLE_END - HASH_TABLE_START;

/// What one row of the hash table follows from.
struct HashRow {
    state: Tip5State,
    round: u32,
    opcode: u32,
}

/// A byte's image under the S-box's table.
fn mapped(byte: u8) -> u8 {
    LOOKUP_TABLE[usize::from(byte)]
}

pub(super) fn write_hash(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    use HashTableMode::{Hash, Pad, ProgramHashing, Sponge};
    let mut start = 0;
    for (mode, part) in [ProgramHashing, Sponge, Hash].into_iter().zip(&trace.hash) {
        let rows = start..start + part.rows;
        writer.generate_batches(HashMainColumn::Mode, rows, |first_row, cells| {
            let rows = rows_from(part, first_row - start).take(cells.len());
            fill(cells, mode, &Vec::from_iter(rows));
        })?;
        start += part.rows;
    }
    let padding = HashRow {
        state: Tip5State::default(),
        round: 0,
        opcode: Instruction::Hash.opcode(),
    };
    let mut cells = [[Base::ZERO; WIDTH]];
    fill(&mut cells, Pad, &[padding]);
    writer.pad(HashMainColumn::Mode, start, &cells[0])
}

/// A part's rows from `first_row` on. The trace has only each permutation's input, so the
/// permutation is done again for its states between rounds.
fn rows_from(part: &HashPart, first_row: usize) -> impl Iterator<Item = HashRow> {
    let begun = part
        .steps
        .partition_point(|step| step.first_row as usize <= first_row);
    let steps = &part.steps[begun - 1..];
    let rows_of = |step: &HashStep| {
        let opcode = step.opcode;
        let states = Tip5 { state: step.input }.trace();
        let is_reset = opcode == Instruction::SpongeInit.opcode();
        let count = if is_reset { 1 } else { states.len() };
        let row = move |(round, state)| HashRow {
            state,
            round,
            opcode,
        };
        (0..).zip(states).take(count).map(row)
    };
    let skipped = first_row - steps[0].first_row as usize;
    steps.iter().flat_map(rows_of).skip(skipped)
}

/// Fills each row of `cells` from the same entry of `rows`.
///
/// A split lane's limbs must be those of a Montgomery word below p. So if their upper half is all
/// ones, the lower must be zero. The row holds the inverse of the upper half's distance from all
/// ones, which lets a constraint tell.
fn fill(cells: &mut [[Base; WIDTH]], mode: HashTableMode, rows: &[HashRow]) {
    use HashMainColumn::*;
    let distance = |lane: &Base| Base::from(!(lane.raw_u64() >> 32) as u32);
    let distances: Vec<_> = rows
        .iter()
        .flat_map(|it| &it.state[..SPLIT])
        .map(distance)
        .collect();
    let all_inverses = inverses(&distances);
    let sources = rows.iter().zip(all_inverses.chunks(SPLIT));
    for (cells, (from, inverses)) in cells.iter_mut().zip(sources) {
        *cells = row([
            (Mode, mode.into()),
            (CI, from.opcode.into()),
            (RoundNumber, from.round.into()),
        ]);
        let highest_first = from.state[..SPLIT]
            .iter()
            .flat_map(|lane| lane.raw_u16s().into_iter().rev());
        for (index, limb) in highest_first.enumerate() {
            let image = u16::from_le_bytes(limb.to_le_bytes().map(mapped));
            cells[State0HighestLkIn.main_index() + index] = limb.into();
            cells[State0HighestLkOut.main_index() + index] = image.into();
        }
        // The state after the last round has no constants.
        let constants = ROUND_CONSTANTS
            .chunks(STATE_SIZE)
            .nth(from.round as usize)
            .unwrap_or(&[]);
        for (first, values) in [
            (State4, &from.state[SPLIT..]),
            (State0Inv, inverses),
            (Constant0, constants),
        ] {
            cells[first.main_index()..][..values.len()].copy_from_slice(values);
        }
    }
}

/// Writes the cascade table, which has a row for each limb that occurs, and the lookup table, which
/// has one for each byte. Each row also counts how often it is looked up.
pub(super) fn write_lookups(writer: &TableWriter<'_>, trace: &Trace) -> Result<()> {
    use {CascadeMainColumn as Cascade, LookupMainColumn as Lookup};
    writer.generate::<6>(Cascade::IsPadding, 0..trace.limbs.len(), |index| {
        let [low, high] = trace.limbs[index].to_le_bytes();
        row([
            (Cascade::LookInHi, high.into()),
            (Cascade::LookInLo, low.into()),
            (Cascade::LookOutHi, mapped(high).into()),
            (Cascade::LookOutLo, mapped(low).into()),
            (
                Cascade::LookupMultiplicity,
                trace.limb_counts[usize::from(trace.limbs[index])].into(),
            ),
        ])
    })?;
    writer.pad(Cascade::IsPadding, trace.limbs.len(), &[Base::ONE])?;

    let mut counts = [0u32; 256];
    for byte in trace.limbs.iter().flat_map(|limb| limb.to_le_bytes()) {
        counts[usize::from(byte)] += 1;
    }
    writer.generate::<4>(Lookup::IsPadding, 0..counts.len(), |byte| {
        row([
            (Lookup::LookIn, byte.into()),
            (Lookup::LookOut, LOOKUP_TABLE[byte].into()),
            (Lookup::LookupMultiplicity, counts[byte].into()),
        ])
    })?;
    writer.pad(Lookup::IsPadding, counts.len(), &[Base::ONE])
}
