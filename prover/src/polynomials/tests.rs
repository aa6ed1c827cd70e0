//! Transforms, commitments and values at points, against `twenty-first`.

use super::{
    Polynomials, Transform, commit, evaluate, transform_table, upload_coefficients,
    values_on_small_coset,
};
use crate::field::{Base, Coset, Cubic, cubics, dot, joined};
use crate::gpu::ProofGpu;
use crate::self_test::values_on;
use crate::testing::{provers, values};
use triton_vm::prelude::Tip5;
use triton_vm::twenty_first::prelude::{MerkleTree, Polynomial};

/// Seeded polynomials, on the GPU and on the host.
fn table(
    gpu: &ProofGpu,
    width: usize,
    height: usize,
    high_height: usize,
) -> (Vec<Polynomials>, Vec<Polynomial<'static, Base>>) {
    let rows = values(height + width, width * (height + high_height));
    let table = Polynomials::table(gpu, width, height, high_height, 0).unwrap();
    let (low, high) = rows.split_at(width * height);
    upload_coefficients(gpu, low, &Polynomials::lows(&table)).unwrap();
    upload_coefficients(gpu, high, &Polynomials::highs(&table)).unwrap();
    let column = |index| Polynomial::new(rows.iter().copied().skip(index).step_by(width).collect());
    (table, (0..width).map(column).collect())
}

/// The polynomials' values on the coset, computed on the host, as rows that lie end to end.
fn rows_on(coset: Coset, polynomials: &[Polynomial<'_, Base>]) -> Vec<Base> {
    let columns = Vec::from_iter(polynomials.iter().map(|it| values_on(coset, it)));
    (0..coset.length)
        .flat_map(|row| columns.iter().map(move |it| it[row]))
        .collect()
}

#[test]
fn transforms_of_every_size_agree_and_invert() {
    for (prover, most_bits) in provers().iter().zip([23, 14]) {
        for bits in 1..=most_bits {
            let gpu = prover.plain_gpu();
            let height = 1 << bits;
            let width = if bits < 18 { 3 } else { 1 };
            let (table, polynomials) = table(&gpu, width, height, 1 << (bits / (1 + bits % 2)));
            let coset = Coset::subgroup(height).with_offset(Base::new(7 + bits));
            let cells = || gpu.download(&Polynomials::lows(&table)).unwrap();
            let before = cells();
            transform_table(&gpu, &table, &[Transform::to_values(&gpu, coset).unwrap()]).unwrap();
            assert!(cells() == rows_on(coset, &polynomials), "2^{bits}");
            transform_table(
                &gpu,
                &table,
                &[Transform::to_coefficients(&gpu, coset).unwrap()],
            )
            .unwrap();
            assert!(cells() == before, "2^{bits}");
        }
    }
}

#[test]
fn commitments_and_their_openings_agree() {
    let sizes = [
        (1, 13),
        (9, 7),
        (10, 8),
        (11, 9),
        (30, 10),
        (31, 11),
        (60, 7),
        (73, 12),
    ];
    for ((width, bits), prover) in sizes.into_iter().zip(provers().iter().cycle()) {
        let gpu = prover.plain_gpu();
        let (table, polynomials) = table(&gpu, width, 1 << bits, 128);
        let domain = Coset::subgroup(8 << bits).with_offset(Base::new(7));
        let rows = rows_on(domain, &polynomials);
        let leaves = Vec::from_iter(rows.chunks(width).map(Tip5::hash_varlen));
        let ours = commit(&gpu, &table, None, domain).unwrap();
        let theirs = MerkleTree::par_new(&leaves).unwrap();
        assert_eq!(ours.root(), theirs.root(), "{width} columns");
        let indices = [domain.length - 1, 0, 255, 256, 700, 701, 0];
        let expected = (
            indices.map(|it| leaves[it]).into(),
            theirs.authentication_structure(&indices).unwrap(),
        );
        assert_eq!(ours.open(&gpu, &indices).unwrap(), expected);
    }
}

#[test]
fn sums_and_values_at_points_agree() {
    let [prover, _] = provers();
    let gpu = prover.plain_gpu();
    for (width, height) in [(33, 256), (3, 1 << 16)] {
        let (table, polynomials) = table(&gpu, width, height, 128);
        let weights = cubics(&values(3, 3 * width));
        let sum = [Polynomials::combine(&gpu, &table, &weights).unwrap()];
        for points in [
            cubics(&values(1, 6)),
            values(2, 5).iter().map(Base::lift).collect(),
        ] {
            let at = |point: &Cubic| {
                Vec::from_iter(polynomials.iter().map(|it| it.evaluate::<_, Cubic>(*point)))
            };
            let rows: Vec<_> = points.iter().map(at).collect();
            assert_eq!(
                evaluate(&gpu, Vec::from_iter(&table), &points).unwrap(),
                rows
            );
            for (parts, row) in evaluate(&gpu, Vec::from_iter(&sum), &points)
                .unwrap()
                .iter()
                .zip(&rows)
            {
                assert_eq!(joined(parts), [dot(row, &weights)]);
            }
        }
    }
}

#[test]
fn values_on_a_small_coset_agree_for_columns_shorter_and_taller_than_it() {
    let [prover, _] = provers();
    let gpu = prover.plain_gpu();
    let coset = Coset::subgroup(64).with_offset(Base::new(11));
    for height in [16, 64, 128, 1 << 14] {
        let (table, polynomials) = table(&gpu, 5, height, 8);
        let low_part =
            |it: &Polynomial<'static, Base>| values_on(coset, &it.mod_x_to_the_n(height));
        let ours = values_on_small_coset(&gpu, &[&table[0].low], coset).unwrap();
        assert_eq!(ours, Vec::from_iter(polynomials.iter().map(low_part)));
    }
}
