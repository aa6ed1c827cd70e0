//! Devices and values for unit tests. With no adapter they fail.

use crate::Prover;
use crate::field::Base;
use crate::gpu::{Gpu, Matrix};
use rand::prelude::*;
use tip5_gpu::{DeviceChoice, Feature, Options};

/// The first adapter, which may be a software one, with int64 and without it.
pub(crate) fn provers() -> [Prover; 2] {
    let first = Options::new().device(DeviceChoice::Index(0));
    let narrow = first
        .clone()
        .without_feature(Feature::Int64)
        .kernel("u32-f32");
    [first.kernel("u64-f32"), narrow].map(|options| Prover::open(&options).unwrap())
}

/// The elements whose words have each half beside a carry.
pub(crate) fn edges() -> Vec<Base> {
    let halves = [
        0,
        1,
        2,
        0xffff,
        0x1_0000,
        0x7fff_ffff,
        0x8000_0000,
        0xffff_fffe,
        0xffff_ffff,
    ];
    let words = halves
        .iter()
        .flat_map(|high| halves.map(|low: u64| high << 32 | low));
    words
        .filter(|&it| it < Base::P)
        .map(Base::from_raw_u64)
        .collect()
}

/// Seeded values, of which a quarter are edges.
pub(crate) fn values(seed: usize, count: usize) -> Vec<Base> {
    let (mut rng, edges) = (StdRng::seed_from_u64(seed as u64), edges());
    let value = |_| {
        if rng.random_ratio(1, 4) {
            *edges.choose(&mut rng).unwrap()
        } else {
            rng.random()
        }
    };
    (0..count).map(value).collect()
}

/// From rows that lie end to end.
pub(crate) fn matrix_of(gpu: &Gpu, cells: &[Base], width: usize) -> Matrix {
    let matrix = gpu.matrix(width, cells.len() / width).unwrap();
    gpu.upload(cells, &[matrix.view()]).unwrap();
    matrix
}
