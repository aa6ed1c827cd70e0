//! The widths and the least height of a proof's tables. `docs/prover.md` says where they come from.

use triton_vm::table::master_table::{MasterAuxTable, MasterMainTable};

/// The main table's columns, in the base field: 149 original and 230 derived.
pub(crate) const MAIN_COLUMNS: usize = MasterMainTable::NUM_COLUMNS;
/// The aux table's columns, in the cubic field: 49 original, 41 derived and the mask.
pub(crate) const AUX_COLUMNS: usize = MasterAuxTable::NUM_COLUMNS;
/// The columns of the specification. The derived ones follow them.
pub(crate) const ORIGINAL_MAIN_COLUMNS: usize = triton_vm::air::table::NUM_MAIN_COLUMNS;
pub(crate) const ORIGINAL_AUX_COLUMNS: usize = triton_vm::air::table::NUM_AUX_COLUMNS;

/// Shorter tables are padded to this height, which leaves room for the randomisers. The quotient's
/// extra segment has 530 coefficients, which must be within FRI's bound of twice the height. So that
/// bound is at least 1,024.
pub(crate) const LEAST_HEIGHT: usize = 512;
