//! The prover's shaders: joining each one's source from the files in `shaders/`, and compiling it.

use super::opcodes::opcodes_in_wgsl;
use rayon::prelude::*;
use tip5_gpu::wgpu::{self, Features};

macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!("../../shaders/", $name, ".wgsl"))
    };
}

/// Each is the file of the same name, but for `Forward` and `Inverse`, which are both `ntt.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ProverShader {
    Absorb,
    Parents,
    Copy,
    Dots,
    Forward,
    Gather,
    Inverse,
    Scan,
    Tape,
    Twiddles,
}

impl ProverShader {
    /// In the order of their discriminants, by which [`Pipelines`] is indexed.
    const ALL: [Self; 10] = {
        use ProverShader::*;
        [
            Absorb, Parents, Copy, Dots, Forward, Gather, Inverse, Scan, Tape, Twiddles,
        ]
    };

    /// About how long one workgroup takes, in units of a transform's workgroup. The queue sums this
    /// to decide when to submit. A tape's time depends on its length, and the figure is for a short
    /// one.
    pub(super) fn work(self) -> usize {
        match self {
            Self::Copy | Self::Gather => 0,
            Self::Forward | Self::Inverse | Self::Parents | Self::Tape | Self::Twiddles => 1,
            Self::Absorb => 2,
            Self::Dots => 4,
            Self::Scan => 1000,
        }
    }

    /// The whole WGSL of this shader. `tip5` is the hasher's module, which defines the permutation.
    fn source(self, features: Features, tip5: &str) -> String {
        let integers = match features.contains(Features::SHADER_INT64) {
            true => wgsl!("integers/int64"),
            false => wgsl!("integers/int32"),
        };
        let (first, entry) = match self {
            Self::Absorb => (tip5, wgsl!("absorb")),
            Self::Parents => (tip5, wgsl!("parents")),
            Self::Copy => ("", wgsl!("copy")),
            Self::Dots => ("", wgsl!("dots")),
            Self::Forward => ("const IS_INVERSE = false;", wgsl!("ntt")),
            Self::Gather => ("", wgsl!("gather")),
            Self::Inverse => ("const IS_INVERSE = true;", wgsl!("ntt")),
            Self::Scan => ("", wgsl!("scan")),
            Self::Tape => (&*opcodes_in_wgsl(), wgsl!("tape")),
            Self::Twiddles => ("", wgsl!("twiddles")),
        };
        [first, integers, wgsl!("field"), entry].join("\n")
    }
}

/// Each shader's name and WGSL, given the hasher's WGSL module as `tip5`. It is public only for the
/// portability checks.
#[doc(hidden)]
pub fn shader_sources(features: Features, tip5: &str) -> Vec<(String, String)> {
    let named = |it: ProverShader| (format!("{it:?}").to_lowercase(), it.source(features, tip5));
    ProverShader::ALL.map(named).into()
}

/// The compiled shaders, in the order of [`ProverShader::ALL`].
#[derive(Clone)]
pub(crate) struct Pipelines(Vec<wgpu::ComputePipeline>);

impl Pipelines {
    /// Compiles what [`shader_sources`] returned, on all cores. A failure is not returned, but goes
    /// to the device's error handler.
    pub(crate) fn compile(device: &wgpu::Device, sources: &[(String, String)]) -> Self {
        let compile = |(name, source): &(String, String)| {
            tip5_gpu::shared::note_thread();
            // SAFETY: the source is this crate's own. Loops run to counts that the host writes, and
            // the one divisor is a view's height, which is never zero. Each index comes from the
            // sizes of the matrices that are bound, or from a list that the host has held to them.
            unsafe { tip5_gpu::shared::compile_trusted(device, name, source) }
        };
        Self(sources.par_iter().map(compile).collect())
    }

    pub(super) fn get(&self, shader: ProverShader) -> &wgpu::ComputePipeline {
        &self.0[shader as usize]
    }
}
