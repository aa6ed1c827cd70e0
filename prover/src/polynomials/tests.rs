//! Transforms, commitments and values at points, against `twenty-first`.

use super::{Polynomials, Transform, commit, evaluate, upload_coefficients};
use crate::field::{Base, Coset, Cubic, cubics};
use crate::gpu::Gpu;
use crate::testing::{provers, values};
use num_traits::ConstZero;
use triton_vm::prelude::Tip5;
use triton_vm::twenty_first::math::ntt::ntt;
use triton_vm::twenty_first::prelude::{MerkleTree, Polynomial};

/// Seeded polynomials, on the GPU and on the host.
fn table(
    gpu: &Gpu,
    width: usize,
    height: usize,
    high_height: usize,
) -> (Vec<Polynomials>, Vec<Polynomial<'static, Base>>) {
    let rows = values(height + width, width * (height + high_height));
    let table = Polynomials::table(gpu, width, height, high_height).unwrap();
    let (low, high) = rows.split_at(width * height);
    upload_coefficients(gpu, low, &Polynomials::lows(&table)).unwrap();
    upload_coefficients(
        gpu,
        high,
        &Vec::from_iter(table.iter().map(|it| it.high.view())),
    )
    .unwrap();
    let column = |index| Polynomial::new(rows.iter().copied().skip(index).step_by(width).collect());
    (table, (0..width).map(column).collect())
}

fn rows_on(coset: Coset, polynomials: &[Polynomial<'_, Base>]) -> Vec<Base> {
    let column = |polynomial: &Polynomial<'_, Base>| {
        let mut folded = vec![Base::ZERO; coset.length];
        for (degree, &it) in polynomial
            .scale::<Base, Base>(coset.offset)
            .coefficients()
            .iter()
            .enumerate()
        {
            folded[degree % coset.length] += it;
        }
        ntt(&mut folded);
        folded
    };
    let columns: Vec<_> = polynomials.iter().map(column).collect();
    (0..coset.length)
        .flat_map(|row| columns.iter().map(move |it| it[row]))
        .collect()
}

#[test]
fn transforms_of_every_size_agree_and_invert() {
    for (prover, most_bits) in provers().iter().zip([22, 14]) {
        let gpu = prover.gpu();
        for bits in 1..=most_bits {
            let (height, width) = (1 << bits, if bits < 18 { 3 } else { 1 });
            let (table, polynomials) = table(&gpu, width, height, 1 << (bits / (1 + bits % 2)));
            let coset = Coset::subgroup(height).with_offset(Base::new(7 + bits));
            let transform = Transform::new(&gpu, height).unwrap();
            let cells = || gpu.download(&Polynomials::lows(&table)).unwrap();
            let before = cells();
            transform.to_values(&table, coset).unwrap();
            assert!(cells() == rows_on(coset, &polynomials), "2^{bits}");
            transform.to_coefficients(&table, coset).unwrap();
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
        let gpu = prover.gpu();
        let (table, polynomials) = table(&gpu, width, 1 << bits, 128);
        let domain = Coset::subgroup(8 << bits).with_offset(Base::new(7));
        let leaves: Vec<_> = rows_on(domain, &polynomials)
            .chunks(width)
            .map(Tip5::hash_varlen)
            .collect();
        let (ours, theirs) = (
            commit(&gpu, &table, domain).unwrap(),
            MerkleTree::par_new(&leaves).unwrap(),
        );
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
    let gpu = prover.gpu();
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
            assert_eq!(evaluate(&gpu, &table, &points).unwrap(), rows);
            for (parts, row) in evaluate(&gpu, &sum, &points).unwrap().iter().zip(&rows) {
                assert_eq!(
                    crate::field::joined(parts),
                    [crate::field::dot(row, &weights)]
                );
            }
        }
    }
}
