//! Runs each of the prover's shaders on the user's device, and compares its results with the
//! host's.
//!
//! The verifier would refuse most proofs from a faulty shader, but only after all their work, and
//! without saying why. The inputs here are *edges*: words whose halves are at or next to a value
//! where arithmetic carries. Random words almost never are.

use crate::field::{Base, Coset, Cubic, cubics, limbs, reversed};
use crate::gpu::{Matrix, ProofGpu};
use crate::polynomials::{Polynomials, Transform, commit, evaluate, upload_coefficients};
use crate::rows::{Graph, Points, Workspace, map_rows};
use crate::{Error, Result};
use num_traits::{ConstZero, Zero};
use triton_vm::prelude::Tip5;
use triton_vm::twenty_first::math::ntt::ntt;
use triton_vm::twenty_first::prelude::{MerkleTree, Polynomial};

/// Runs one test, and returns whether the GPU and the host agree.
type Check = fn(&ProofGpu) -> Result<bool>;

/// The checks, with their names for the error. Each uses only its own shaders and those that an
/// earlier check has tested, so the first failure points at the faulty one.
const CHECKS: [(&str, Check); 5] = [
    ("arithmetic", arithmetic),
    ("scans", scan),
    ("transforms", transforms),
    ("values at points", values_at_points),
    ("commitments", commitment),
];

pub(crate) fn run(gpu: &ProofGpu) -> Result<()> {
    for (name, check) in CHECKS {
        if !check(gpu)? {
            return Err(Error::Gpu(format!("its {name} failed the self-test")));
        }
    }
    Ok(())
}

/// The field elements whose Montgomery words have both halves at or next to a carry.
pub(crate) fn edges() -> Vec<Base> {
    let halves: [u64; 9] = [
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
    let words = halves.map(|high| halves.map(|low| high << 32 | low));
    let words = words.into_iter().flatten().filter(|&word| word < Base::P);
    words.map(Base::from_raw_u64).collect()
}

/// `count` edges. It goes through the list again and again, each time with a longer step, so that
/// each edge has different neighbours.
fn mixed_edges(count: usize) -> Vec<Base> {
    let edges = edges();
    let edge = |index: usize| edges[index * (1 + index / edges.len()) % edges.len()];
    (0..count).map(edge).collect()
}

/// Uploads rows that lie end to end, as a new matrix.
pub(crate) fn matrix_of(gpu: &ProofGpu, cells: &[Base], width: usize) -> Result<Matrix> {
    let matrix = gpu.matrix(width, cells.len() / width)?;
    gpu.upload(cells, &[matrix.view()])?;
    Ok(matrix)
}

/// Tests each kind of instruction of a tape, on every pair of edges.
fn arithmetic(gpu: &ProofGpu) -> Result<bool> {
    let edges = edges();
    let points = Coset::subgroup(edges.len().pow(2).next_power_of_two());
    let thirds = mixed_edges(points.length);
    let row = |index: usize| {
        let first = edges[index % edges.len()];
        let second = edges[index / edges.len() % edges.len()];
        Cubic::new([first, second, thirds[index]])
    };
    let rows = Vec::from_iter((0..points.length).map(row));

    let graph = Graph::new();
    let [a, b] = [0, 1].map(|slot| graph.cell(slot, false, false));
    let u = graph.cubic(0);
    let cube = u * u * u;
    let values = [
        a + b,
        a - b,
        a * b,
        b - a * a,
        (u + cube) * a - u,
        u - (a + graph.point()) * u,
        u.inverse() * cube + u.is_zero(),
    ];
    let source = matrix_of(gpu, &limbs(&rows), 3)?;
    let target = gpu.matrix(3 * values.len(), points.length)?;
    map_rows(
        gpu,
        &[source.view()],
        &values,
        &[target.view()],
        Points::Of(points),
    )?;

    let mut expected = Vec::new();
    let mut point = points.offset;
    for u in rows {
        let [a, b, _] = u.coefficients;
        let square = u * u;
        expected.extend([a + b, a - b, a * b, b - a * a].map(|it| it.lift()));
        expected.push((u + square * u) * a - u);
        expected.push(u - u * (a + point));
        expected.push(square + Base::from(u8::from(u.is_zero())));
        point *= points.generator;
    }
    Ok(gpu.download(&[target.view()])? == limbs(&expected))
}

/// Tests a scan, which fills a column from a first value and each row's factor and term.
fn scan(gpu: &ProofGpu) -> Result<bool> {
    const ROWS: usize = 1024;
    const COLUMN: usize = 6;
    let steps = mixed_edges(6 * ROWS);
    let start = Cubic::new([3, 4, 5].map(Base::new));
    let workspace = Workspace::new(gpu, COLUMN + 3, ROWS)?;
    let column = workspace.slots(COLUMN, 3);
    gpu.upload(&steps, &[workspace.slots(0, 6).rows(0, ROWS)])?;
    gpu.upload(&start.coefficients, &[column.rows(ROWS, 1)])?;
    workspace.scan(&gpu.list(&[COLUMN as u64])?, 0);

    let mut value = start;
    let mut expected = vec![value];
    for &[factor, term] in cubics(&steps).as_chunks().0 {
        value = factor * value + term;
        expected.push(value);
    }
    Ok(gpu.download(&[column.rows(0, ROWS + 1)])? == limbs(&expected))
}

/// Polynomials whose coefficients are edges, and which have a high part. Returns them on the GPU
/// and on the host.
fn table(
    gpu: &ProofGpu,
    width: usize,
    height: usize,
) -> Result<(Polynomials, Vec<Polynomial<'static, Base>>)> {
    const HIGH_HEIGHT: usize = 8;
    let rows = mixed_edges(width * (height + HIGH_HEIGHT));
    let (low, high) = rows.split_at(width * height);
    let table = Polynomials::zeros(gpu, width, height, HIGH_HEIGHT)?;
    upload_coefficients(gpu, low, &[table.low.view()])?;
    upload_coefficients(gpu, high, &[table.high.view()])?;
    let column =
        |first: usize| Polynomial::new(rows[first..].iter().step_by(width).copied().collect());
    Ok((table, (0..width).map(column).collect()))
}

/// A polynomial's values on a coset, by the host's transform.
pub(crate) fn values_on(coset: Coset, polynomial: &Polynomial<'_, Base>) -> Vec<Base> {
    let scaled = polynomial.scale::<Base, Base>(coset.offset);
    let mut folded = vec![Base::ZERO; coset.length];
    for (degree, &coefficient) in scaled.coefficients().iter().enumerate() {
        folded[degree % coset.length] += coefficient;
    }
    ntt(&mut folded);
    folded
}

/// Tests a transform to a coset's values and back, at the least height that takes two passes.
fn transforms(gpu: &ProofGpu) -> Result<bool> {
    let coset = Coset::subgroup(1 << 13).with_offset(Base::generator());
    let (table, polynomials) = table(gpu, 1, coset.length)?;
    let values = gpu.matrix(1, coset.length)?;
    Transform::to_values(gpu, coset)?.extend(&table.low, &table.high, &values);
    let there = gpu.download_columns([&values])?;
    Transform::to_coefficients(gpu, coset)?.apply(&values, &table.high);
    let back = gpu.download_columns([&values])?;

    let coefficient = |place: usize| polynomials[0].coefficients()[reversed(place, coset.length)];
    let expected = Vec::from_iter((0..coset.length).map(coefficient));
    Ok(there == values_on(coset, &polynomials[0]) && back == expected)
}

fn values_at_points(gpu: &ProofGpu) -> Result<bool> {
    let (table, polynomials) = table(gpu, 5, 1 << 10)?;
    let points = cubics(&edges()[9..15]);
    let row_at = |&point: &Cubic| {
        Vec::from_iter(polynomials.iter().map(|it| it.evaluate::<_, Cubic>(point)))
    };
    Ok(evaluate(gpu, vec![table], &points)? == Vec::from_iter(points.iter().map(row_at)))
}

/// Tests the root over rows that take two permutations each, and the opening of two leaves.
fn commitment(gpu: &ProofGpu) -> Result<bool> {
    const HEIGHT: usize = 128;
    let domain = Coset::subgroup(4 * HEIGHT).with_offset(Base::generator());
    let (table, polynomials) = table(gpu, 11, HEIGHT)?;
    let ours = commit(gpu, &[table], None, domain)?;
    let indices = [5, domain.length - 1];
    let (_, siblings) = ours.open(gpu, &indices)?;

    let columns = Vec::from_iter(polynomials.iter().map(|it| values_on(domain, it)));
    let leaf = |row: usize| Tip5::hash_varlen(&Vec::from_iter(columns.iter().map(|it| it[row])));
    let leaves = Vec::from_iter((0..domain.length).map(leaf));
    let theirs = MerkleTree::sequential_new(&leaves).expect("the leaves are a power of two");
    Ok(ours.root() == theirs.root() && Ok(siblings) == theirs.authentication_structure(&indices))
}

#[cfg(test)]
mod tests {
    use crate::gpu::{Pipelines, shader_sources};
    use crate::testing::provers;

    /// Faults that a compiler might make. Each has a shader's name, a piece of its source, what
    /// that piece is replaced with, and the name of the check that should notice.
    const FAULTS: [(&str, &str, &str, &str); 12] = [
        (
            "tape",
            "is_less(a, b)), 0u))",
            "a.y < b.y), 0u))",
            "arithmetic",
        ),
        (
            "tape",
            "{ r = scale_cubic(x, r.a); }",
            "{ r = x; }",
            "arithmetic",
        ),
        (
            "copy",
            "row < params.rows",
            "row + 1u < params.rows",
            "arithmetic",
        ),
        ("scan", "y = after;", "", "scans"),
        ("twiddles", "id.x > 0u", "id.x > 1u", "transforms"),
        (
            "forward",
            "return add(x, high_term(at));",
            "return x;",
            "transforms",
        ),
        ("forward", "Word(sum.y, 0u)", "ZERO", "transforms"),
        (
            "inverse",
            "x = subtract(x, high_term(at));",
            "",
            "transforms",
        ),
        (
            "dots",
            "var i = 0u; i < min",
            "var i = 1u; i < min",
            "values at points",
        ),
        (
            "absorb",
            "= s[15];",
            "= s[15]; sponges[row] = ZERO;",
            "commitments",
        ),
        (
            "parents",
            "params.child_width == 5u",
            "false",
            "commitments",
        ),
        ("gather", "rows[place].x", "rows[place].y", "commitments"),
    ];

    #[test]
    fn a_fault_in_any_shader_is_found() {
        let [prover, _] = provers();
        let (device, _) = prover.wgpu_device();
        let sound = shader_sources(device.features(), &prover.hasher.wgsl_module());
        for (name, _) in &sound {
            assert!(FAULTS.iter().any(|fault| fault.0 == name), "{name}");
        }
        for (shader, right, wrong, check) in FAULTS {
            let mut sources = sound.clone();
            let (_, source) = sources.iter_mut().find(|it| it.0 == shader).unwrap();
            assert!(source.contains(right), "{shader} has no `{right}`");
            *source = source.replace(right, wrong);
            let error = prover
                .test(Pipelines::compile(device, &sources))
                .unwrap_err();
            let expected = format!("the GPU failed: its {check} failed the self-test");
            assert_eq!(error.to_string(), expected, "{shader}");
        }
    }
}
