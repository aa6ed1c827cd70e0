//! The field and the interpreter, against `twenty-first` and the stock constraints.

use super::{Expr, Graph, Points, map_rows};
use crate::air::{AIR, aux_slot};
use crate::dimensions::{AUX_COLUMNS, MAIN_COLUMNS};
use crate::field::{Base, Coset, Cubic, cubics, limbs, reversed};
use crate::gpu::ProofGpu;
use crate::self_test::{edges, matrix_of};
use crate::testing::{provers, values};
use num_traits::Zero;
use rand::prelude::*;
use triton_vm::challenges::Challenges;
use triton_vm::table::auxiliary_table::Evaluable;
use triton_vm::table::master_table::MasterAuxTable;
use triton_vm::twenty_first::prelude::Inverse;

/// Has the GPU compute `values` in each row of `cells`, whose rows of this width lie end to end.
fn run(
    gpu: &ProofGpu,
    cells: &[Base],
    width: usize,
    values: &[Expr<'_>],
    points: Points,
) -> Vec<Vec<Cubic>> {
    let source = matrix_of(gpu, cells, width).unwrap();
    let target = gpu.matrix(3 * values.len(), source.height).unwrap();
    map_rows(gpu, &[source.view()], values, &[target.view()], points).unwrap();
    gpu.download(&[target.view()])
        .unwrap()
        .chunks(target.width)
        .map(cubics)
        .collect()
}

#[test]
fn every_pair_of_edge_words_adds_subtracts_and_multiplies() {
    let edges = edges();
    let pairs = edges
        .iter()
        .flat_map(|&a| edges.iter().map(move |&b| [a, b]));
    let pairs: Vec<_> = pairs
        .cycle()
        .take(edges.len().pow(2).next_power_of_two())
        .collect();
    let graph = Graph::new();
    let [a, b] = [0, 1].map(|slot| graph.cell(slot, false, false));
    for prover in provers() {
        let results = [a + b, a - b, a * b, a.inverse()];
        let rows = run(
            &prover.plain_gpu(),
            pairs.as_flattened(),
            2,
            &results,
            Points::Unused,
        );
        for (row, &[a, b]) in rows.iter().zip(&pairs) {
            assert_eq!(
                row[..],
                [a + b, a - b, a * b, a.inverse_or_zero()].map(|it| it.lift())
            );
        }
    }
}

#[test]
fn random_graphs_give_what_the_host_computes() {
    const ROWS: usize = 64;
    let coset = Coset::subgroup(ROWS).with_offset(Base::new(7));
    for (seed, prover) in provers().iter().cycle().take(40).enumerate() {
        let graph = Graph::new();
        let cells = values(seed, 4 * ROWS);
        let mut rng = StdRng::seed_from_u64(seed as u64);
        let column = |value: &dyn Fn(usize) -> Cubic| Vec::from_iter((0..ROWS).map(value));
        let (points, place): (_, fn(usize) -> usize) = match seed % 3 {
            0 => (Points::Reversed(coset), |row| reversed(row, ROWS)),
            _ => (Points::Of(coset), |row| row),
        };
        // Each expression so far, with the value that the host expects of it in each row.
        let mut known = vec![(graph.point(), column(&|row| coset.point(place(row)).lift()))];
        for next in [0, 1] {
            let row = |row: usize| &cells[(row + next) % ROWS * 4..][..4];
            known.push((
                graph.cell(0, false, next == 1),
                column(&|it| row(it)[0].lift()),
            ));
            known.push((
                graph.cell(1, true, next == 1),
                column(&|it| cubics(&row(it)[1..])[0]),
            ));
        }
        for value in [
            0.into(),
            1.into(),
            (-1).into(),
            5.into(),
            rng.random::<Cubic>(),
        ] {
            known.push((graph.constant(value), column(&|_| value)));
        }
        for _ in 0..60 {
            let [(a, x), (b, y)] = [(); 2].map(|()| known.choose(&mut rng).unwrap().clone());
            known.push(match rng.random_range(0..8) {
                0 | 1 => (a + b, column(&|row| x[row] + y[row])),
                2 | 3 => (a - b, column(&|row| x[row] - y[row])),
                4 | 5 => (a * b, column(&|row| x[row] * y[row])),
                6 => (a.inverse(), column(&|row| x[row].inverse_or_zero())),
                _ => (
                    a.is_zero(),
                    column(&|row| u32::from(x[row].is_zero()).into()),
                ),
            });
        }
        let (outputs, expected): (Vec<_>, Vec<_>) = known.sample(&mut rng, 12).cloned().unzip();
        let results = run(&prover.plain_gpu(), &cells, 4, &outputs, points);
        for (row, got) in results.into_iter().enumerate() {
            assert_eq!(
                got,
                Vec::from_iter(expected.iter().map(|it| it[row])),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn each_constraint_equals_the_stock_one_on_any_rows() {
    const WIDTH: usize = aux_slot(AUX_COLUMNS);
    let cells = values(1, 16 * WIDTH);
    let challenges = Challenges {
        challenges: cubics(&values(2, 3 * Challenges::COUNT))
            .try_into()
            .unwrap(),
    };
    let graph = Graph::new();
    let air = &AIR.lowered;
    let kinds = [
        &air.initial,
        &air.consistency,
        &air.transition,
        &air.terminal,
    ];
    let constraints = kinds
        .map(|it| it.in_graph(&graph, &challenges.challenges))
        .concat();
    let rows: Vec<_> = cells
        .chunks(WIDTH)
        .map(|it| (&it[..MAIN_COLUMNS], cubics(&it[MAIN_COLUMNS..])))
        .collect();
    for prover in provers() {
        let gpu = prover.plain_gpu();
        let results = run(&gpu, &cells, WIDTH, &constraints, Points::Unused);
        for (index, got) in results.iter().enumerate() {
            let [(main, aux), (next_main, next_aux)] = [index, index + 1].map(|it| {
                let (main, aux) = &rows[it % rows.len()];
                ((*main).into(), aux[..].into())
            });
            let expected = [
                <MasterAuxTable as Evaluable<Base>>::evaluate_initial_constraints(
                    main,
                    aux,
                    &challenges,
                ),
                MasterAuxTable::evaluate_consistency_constraints(main, aux, &challenges),
                MasterAuxTable::evaluate_transition_constraints(
                    main,
                    aux,
                    next_main,
                    next_aux,
                    &challenges,
                ),
                MasterAuxTable::evaluate_terminal_constraints(main, aux, &challenges),
            ];
            assert_eq!(limbs(got), limbs(&expected.concat()));
        }
    }
}
