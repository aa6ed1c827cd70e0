//! The parameters of each shader's dispatch. Each type is the twin of `Params` in the shader of the
//! same name, which also says what the fields mean. The bytes are copied as they are, so both must
//! have the same fields in the same order. `layout_tests.rs` checks that.
//!
//! Sizes and indices fit in a `u32`, as no matrix has over 2^28 words.

use crate::field::Base;
use bytemuck::{Pod, Zeroable};

/// A field element as the shaders hold it: its Montgomery form (the element times 2^64, modulo p),
/// low half first.
pub(crate) type Word = [u32; 2];

pub(crate) fn word(element: Base) -> Word {
    bytemuck::cast(element.raw_u64().to_le_bytes())
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct AbsorbParams {
    pub(crate) height: u32,
    pub(crate) width: u32,
    pub(crate) permutations: u32,
    pub(crate) first_row: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CopyParams {
    pub(crate) source_start: u32,
    pub(crate) source_column_step: u32,
    pub(crate) source_row_step: u32,
    pub(crate) source_first_row: u32,
    pub(crate) source_height: u32,
    pub(crate) target_start: u32,
    pub(crate) target_column_step: u32,
    pub(crate) target_row_step: u32,
    pub(crate) rows: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DotsParams {
    pub(crate) length: u32,
    pub(crate) first_vector: u32,
    pub(crate) vector_count: u32,
    pub(crate) list_count: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct GatherParams {
    pub(crate) source_height: u32,
    pub(crate) width: u32,
    pub(crate) row_count: u32,
    pub(crate) target_start: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NttParams {
    pub(crate) high_factor: Word,
    pub(crate) scale: Word,
    pub(crate) cell_count: u32,
    pub(crate) first_stage: u32,
    pub(crate) stages: u32,
    pub(crate) run_bits: u32,
    pub(crate) high_shift: u32,
    pub(crate) has_high: u32,
    pub(crate) reads_source: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ParentsParams {
    pub(crate) first: u32,
    pub(crate) end: u32,
    pub(crate) parent_count: u32,
    pub(crate) row_step: u32,
    pub(crate) child_width: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ScanParams {
    pub(crate) rows: u32,
    pub(crate) pitch: u32,
    pub(crate) first_step: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct TapeParams {
    pub(crate) offset: Word,
    pub(crate) generator: Word,
    pub(crate) reversed_bits: u32,
    pub(crate) first_row: u32,
    pub(crate) rows: u32,
    pub(crate) pitch: u32,
    pub(crate) length: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct TwiddlesParams {
    pub(crate) offset: Word,
    pub(crate) generator: Word,
    pub(crate) log_height: u32,
}
