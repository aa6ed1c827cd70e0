//! What one run of a shader is given: its parameters and its matrices, each by name.

use super::Matrix;
use super::params::*;
use super::shaders::ProverShader;
use bytemuck::bytes_of;

/// Which way `ntt.wgsl` transforms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NttDirection {
    ToValues,
    ToCoefficients,
}

/// Each variant runs the shader of its name. Its fields have the names of that shader's bindings,
/// and the shader says what they hold.
pub(crate) enum ShaderCall<'a> {
    Absorb {
        params: AbsorbParams,
        cells: &'a Matrix,
        sponges: &'a Matrix,
    },
    Copy {
        params: CopyParams,
        source: &'a Matrix,
        destination: &'a Matrix,
    },
    Dots {
        params: DotsParams,
        vectors: &'a Matrix,
        weights: &'a Matrix,
        dots: &'a Matrix,
    },
    Gather {
        params: GatherParams,
        rows: &'a Matrix,
        source: &'a Matrix,
        destination: &'a Matrix,
    },
    Ntt {
        direction: NttDirection,
        params: NttParams,
        twiddles: &'a Matrix,
        high: &'a Matrix,
        source: &'a Matrix,
        cells: &'a Matrix,
    },
    Parents {
        params: ParentsParams,
        lefts: &'a Matrix,
        rights: &'a Matrix,
        parents: &'a Matrix,
    },
    Scan {
        params: ScanParams,
        columns: &'a Matrix,
        cells: &'a Matrix,
    },
    Tape {
        params: TapeParams,
        tape: &'a Matrix,
        cells: &'a Matrix,
    },
    Twiddles {
        params: TwiddlesParams,
        twiddles: &'a Matrix,
    },
}

impl ShaderCall<'_> {
    pub(super) fn shader(&self) -> ProverShader {
        match self {
            Self::Absorb { .. } => ProverShader::Absorb,
            Self::Copy { .. } => ProverShader::Copy,
            Self::Dots { .. } => ProverShader::Dots,
            Self::Gather { .. } => ProverShader::Gather,
            Self::Ntt { direction, .. } => match direction {
                NttDirection::ToValues => ProverShader::Forward,
                NttDirection::ToCoefficients => ProverShader::Inverse,
            },
            Self::Parents { .. } => ProverShader::Parents,
            Self::Scan { .. } => ProverShader::Scan,
            Self::Tape { .. } => ProverShader::Tape,
            Self::Twiddles { .. } => ProverShader::Twiddles,
        }
    }

    /// Returns the bytes for binding 0, and the matrices for the bindings from 1 on.
    #[rustfmt::skip]
    pub(super) fn bindings(&self) -> (&[u8], Vec<&Matrix>) {
        match self {
            Self::Absorb { params, cells, sponges } => {
                (bytes_of(params), vec![cells, sponges])
            }
            Self::Copy { params, source, destination } => {
                (bytes_of(params), vec![source, destination])
            }
            Self::Dots { params, vectors, weights, dots } => {
                (bytes_of(params), vec![vectors, weights, dots])
            }
            Self::Gather { params, rows, source, destination } => {
                (bytes_of(params), vec![rows, source, destination])
            }
            Self::Ntt { params, twiddles, high, source, cells, .. } => {
                (bytes_of(params), vec![twiddles, high, source, cells])
            }
            Self::Parents { params, lefts, rights, parents } => {
                (bytes_of(params), vec![lefts, rights, parents])
            }
            Self::Scan { params, columns, cells } => {
                (bytes_of(params), vec![columns, cells])
            }
            Self::Tape { params, tape, cells } => {
                (bytes_of(params), vec![tape, cells])
            }
            Self::Twiddles { params, twiddles } => {
                (bytes_of(params), vec![twiddles])
            }
        }
    }
}
