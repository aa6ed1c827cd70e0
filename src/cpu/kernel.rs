//! The CPU's kernels, one for each instruction set.

use super::bundle::Bundle;
use super::{scalar, vector};
use crate::tip5::reference::MAX_ROUNDS;
use crate::{DeviceInfo, Params};
use fearless_simd::{Level, Simd};
use std::ops::Range;

/// A name that stands for the fastest kernel. It was the name of the CPU's only kernel in early
/// 0.1.0, so programs may still ask for it.
const BEST: &str = "reference";
/// The names of the kernels of all processors, including those that this one lacks.
const NAMES: [&str; 4] = ["avx512", "avx2", "neon", "portable"];

/// One way to compute Tip5 on the CPU. A value exists only if this processor can run it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CpuKernel {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::aarch64::Neon),
    Portable,
}

/// Evaluates `$vector` with the kernel's instruction set enabled and bound to `$simd`. For the
/// portable kernel, it evaluates `$scalar` instead.
macro_rules! dispatch {
    ($kernel:expr, $simd:ident => $vector:expr, else $scalar:expr) => {
        match $kernel {
            #[cfg(target_arch = "x86_64")]
            CpuKernel::Avx512($simd) => $simd.vectorize(
                #[inline(always)]
                || $vector,
            ),
            #[cfg(target_arch = "x86_64")]
            CpuKernel::Avx2($simd) => $simd.vectorize(
                #[inline(always)]
                || $vector,
            ),
            #[cfg(target_arch = "aarch64")]
            CpuKernel::Neon($simd) => $simd.vectorize(
                #[inline(always)]
                || $vector,
            ),
            CpuKernel::Portable => $scalar,
        }
    };
}

impl CpuKernel {
    /// The kernels that this processor can run, fastest first.
    pub(crate) fn all() -> Vec<Self> {
        let level = Level::new();
        let kernels = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(Self::Neon),
            Some(Self::Portable),
        ];
        kernels.into_iter().flatten().collect()
    }

    /// The kernels that a name allows, fastest first. No name, or `BEST`, allows them all. The list
    /// is empty if this processor has no kernel of that name.
    pub(crate) fn named(name: Option<&str>) -> Vec<Self> {
        let mut kernels = Self::all();
        kernels.retain(|kernel| name.is_none_or(|name| name == BEST || name == kernel.name()));
        kernels
    }

    /// Whether this names a kernel of some CPU, and so not of a GPU.
    pub(crate) fn is_name(name: &str) -> bool {
        name == BEST || NAMES.contains(&name)
    }

    /// The CPU as a device.
    pub(crate) fn device() -> DeviceInfo {
        DeviceInfo::cpu(Self::all().into_iter().map(Self::name).collect())
    }

    pub(crate) fn name(self) -> &'static str {
        self.description().0
    }

    /// Roughly the permutations a second of a fast core. The router uses it until it has timed a
    /// batch.
    pub(crate) fn nominal_rate(self) -> f64 {
        self.description().1
    }

    fn description(self) -> (&'static str, f64) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => (NAMES[0], 6e6),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => (NAMES[1], 4e6),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => (NAMES[2], 3e6),
            Self::Portable => (NAMES[3], 1.5e6),
        }
    }
}

/// A kernel with the constants of one parameter set.
pub(super) struct Permutation {
    kernel: CpuKernel,
    params: Params,
    keys: [vector::RoundKeys; MAX_ROUNDS],
}

impl Permutation {
    pub(super) fn new(kernel: CpuKernel, params: Params) -> Self {
        let mut keys = [vector::RoundKeys::default(); MAX_ROUNDS];
        for (row, constants) in keys.iter_mut().zip(params.constants()) {
            *row = vector::round_keys(constants);
        }
        Self {
            kernel,
            params,
            keys,
        }
    }

    /// Permutes the first `used` states, which may hold any words. Afterwards their `wanted` lanes
    /// hold reduced words, and the rest of the bundle may hold anything.
    pub(super) fn apply(&self, bundle: &mut Bundle, used: usize, wanted: Range<usize>) {
        let keys = &self.keys[..self.params.constants().len()];
        // A vector with one state in it is slower than plain integers.
        let kernel = match used {
            1 => CpuKernel::Portable,
            _ => self.kernel,
        };
        dispatch!(kernel, simd => vector::permute(simd, keys, bundle, used, wanted), else {
            for seat in 0..used {
                let mut state = bundle.lanes.map(|lane| lane[seat]);
                scalar::permute(self.params, &mut state);
                for (place, word) in bundle.seat(seat, 0..16).zip(state) {
                *place = word;
                }
            }
        });
    }
}
