//! The hash table, and the two tables that look up its 16-bit limbs and their bytes.

use super::{Writer, row};
use crate::field::{Base, inverses};
use crate::trace::{HashRow, State};
use crate::{Result, Trace};
use num_traits::{ConstOne, ConstZero};
use rayon::prelude::*;
use triton_vm::air::table::hash::HashTableMode;
use triton_vm::air::table::{HASH_TABLE_END, HASH_TABLE_START};
use triton_vm::air::table_column::{
    CascadeMainColumn, HashMainColumn, LookupMainColumn, MasterMainColumn,
};
use triton_vm::isa::instruction::Instruction;
use triton_vm::prelude::tip5::{
    LOOKUP_TABLE, NUM_SPLIT_AND_LOOKUP as SPLIT, ROUND_CONSTANTS, STATE_SIZE,
};

const WIDTH: usize = HASH_TABLE_END - HASH_TABLE_START;
/// The rows that exist on the host at a time, and those that share one inversion.
const SLAB: usize = 1 << 16;
const BATCH: usize = 256;

fn mapped(byte: u8) -> u8 {
    LOOKUP_TABLE[usize::from(byte)]
}

pub(super) fn write_hash(writer: &Writer<'_>, trace: &Trace) -> Result<()> {
    use HashTableMode::{Hash, Pad, ProgramHashing, Sponge};
    let mut cells = vec![[Base::ZERO; WIDTH]; SLAB.min(writer.height)];
    let mut start = 0;
    for (mode, part) in [ProgramHashing, Sponge, Hash].into_iter().zip(&trace.hash) {
        for slab in part.chunks(SLAB) {
            let cells = &mut cells[..slab.len()];
            (cells.par_chunks_mut(BATCH).zip(slab.par_chunks(BATCH)))
                .for_each(|(to, from)| fill(to, mode, from));
            writer.write(
                HashMainColumn::Mode,
                start..start + slab.len(),
                cells.as_flattened(),
                WIDTH,
            )?;
            start += slab.len();
        }
    }
    let padding = HashRow {
        state: State::default(),
        round: 0,
        opcode: Instruction::Hash.opcode(),
    };
    fill(&mut cells[..1], Pad, &[padding]);
    writer.pad(HashMainColumn::Mode, start, &cells[0])
}

/// A split lane's Montgomery word is below p, so if its upper half is all ones, the lower is zero.
/// The inverse of that half's distance from all ones lets a constraint tell.
fn fill(cells: &mut [[Base; WIDTH]], mode: HashTableMode, rows: &[HashRow]) {
    use HashMainColumn::*;
    let distance = |lane: &Base| Base::from(!(lane.raw_u64() >> 32) as u32);
    let distances: Vec<_> = rows
        .iter()
        .flat_map(|it| &it.state[..SPLIT])
        .map(distance)
        .collect();
    for ((cells, from), inverses) in cells
        .iter_mut()
        .zip(rows)
        .zip(inverses(&distances).chunks(SPLIT))
    {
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

/// The cascade table has each limb that occurs, and looks its two bytes up in the lookup table.
pub(super) fn write_lookups(writer: &Writer<'_>, trace: &Trace) -> Result<()> {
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
