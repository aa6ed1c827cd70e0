//! Tests each field operation and each MDS of the shaders alone, against 128-bit integers.

use super::Gpu;
use super::testing::{evaluate, kernel, kernels, open};
use crate::kernel::Kernel;
use crate::tip5::constants::{MDS_COLUMN, byte_map};
use crate::tip5::testing::all_words;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::array;

const P: u128 = crate::Element::MODULUS as u128;
const RADIX: u128 = (1 << 64) % P;

fn rng() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::XorShift)
}

/// Sets of four operands. In the first 2^16 sets, the first two operands run over all pairs of edge
/// words. In every other operand, each 32-bit half is either random or from an edge word.
fn operands() -> Vec<[u64; 4]> {
    let words = all_words();
    let mut rng = rng();
    let mut mixed = || {
        let mask = [0, 0xffff_ffff, 0xffff_ffff << 32, u64::MAX][rng.next_u32() as usize % 4];
        words[rng.next_u32() as usize % 256] & mask | rng.next_u64() & !mask
    };
    let operand = |n: usize| match n < 1 << 16 {
        true => [words[n / 256], words[n % 256], mixed(), mixed()],
        false => [mixed(), mixed(), mixed(), mixed()],
    };
    (0..1 << 17).map(operand).collect()
}

/// Evaluates a WGSL expression of the quads `s[0]` to `s[3]`, with one set of operands in each
/// lane, and checks the results modulo p. Returns the words that the expression gave.
fn check(
    gpu: &Gpu,
    kernel: &Kernel,
    expression: &str,
    operands: &[[u64; 4]],
    expected: impl Fn([u128; 4]) -> u128,
) -> Vec<u64> {
    let states: Vec<[u64; 16]> = operands
        .chunks(4)
        .map(|four| array::from_fn(|i| four[i % 4][i / 4]))
        .collect();
    let outputs = evaluate(
        gpu,
        kernel,
        &format!("State({expression}, s[1], s[2], s[3])"),
        &states,
    );
    let words: Vec<u64> = outputs
        .iter()
        .flat_map(|state| state[..4].to_vec())
        .collect();
    for (operands, word) in operands.iter().zip(&words) {
        let wanted = expected(operands.map(u128::from)) % P;
        assert_eq!(
            u128::from(*word) % P,
            wanted,
            "{} {expression} of {operands:x?}",
            kernel.name
        );
    }
    words
}

/// The first kernel for each different value of `part`, so that shared WGSL is tested only once.
fn distinct(part: impl Fn(&Kernel) -> &[&str]) -> Vec<Kernel> {
    let all = kernels();
    let is_first =
        |kernel: &&Kernel| all.iter().find(|other| part(other) == part(kernel)) == Some(kernel);
    all.iter().filter(is_first).copied().collect()
}

#[test]
fn conversions_return_reduced_words() {
    let (gpu, _) = open();
    for (expression, factor) in [
        ("reduced(s[0])", 1),
        ("montgomery(s[0])", RADIX),
        ("canonical(s[0])", RADIX * RADIX % P),
    ] {
        let words = check(&gpu, &kernel("u32"), expression, &operands(), |[x, ..]| {
            x * factor
        });
        assert!(
            words.iter().all(|word| u128::from(*word) < P),
            "{expression}"
        );
    }
}

#[test]
fn every_field_keeps_the_shared_contracts() {
    let (gpu, _) = open();
    let operands = operands();
    let power7 = |x: u128| (0..7).fold(1, |power, _| power * x % P);
    let look_up = |x: u128| {
        u128::from(u64::from_le_bytes(
            ((x % P) as u64).to_le_bytes().map(byte_map),
        ))
    };
    let halved = |x: u128| x & 0x7fff_fffe_ffff_ffff;
    let fold = "fold(Quad(s[0].lo, s[0].hi & vec4(0x7ffffffeu)), Quad(s[1].lo, s[1].hi & vec4(0x7ffffffeu)))";
    for kernel in &distinct(|kernel| kernel.field) {
        let agrees = |expression: &str, expected: fn([u128; 4]) -> u128| {
            check(&gpu, kernel, expression, &operands, expected);
        };
        agrees("multiply(s[0], s[1])", |[a, b, ..]| a * b);
        agrees("add(s[0], s[1])", |[a, b, ..]| a + b);
        agrees("subtract(s[0], s[1])", |[a, b, ..]| a + 2 * P - b);
        check(&gpu, kernel, fold, &operands, |[a, b, ..]| {
            halved(a) + (halved(b) << 32)
        });
        check(
            &gpu,
            kernel,
            "look_up_plus(s[0], reduced(s[1]))",
            &operands,
            |[x, key, ..]| look_up(x) + key,
        );
        check(
            &gpu,
            kernel,
            "power7_plus(s[0], reduced(s[1]))",
            &operands,
            |[x, key, ..]| power7(x) + key + RADIX,
        );
    }
}

#[test]
fn integer_products_are_exact() {
    let (gpu, _) = open();
    let operands = operands();
    for kernel in ["u64-f32", "u32"].map(kernel) {
        check(&gpu, &kernel, "square(s[0])", &operands, |[x, ..]| x * x);
    }
    for kernel in &["u64-f32", "u64-mul24", "u32"].map(kernel) {
        for addend in ["s[2]", "Quad(ONES, ONES)", "Quad()"] {
            let value = |c: u128| match addend {
                "s[2]" => c,
                "Quad()" => 0,
                _ => u64::MAX.into(),
            };
            let expression = format!("multiply_plus(s[0], s[1], {addend})");
            check(&gpu, kernel, &expression, &operands, |[a, b, c, _]| {
                a * b % P + value(c) + RADIX
            });
        }
    }
}

/// Besides the edge pairs, this takes words near 2^64 whose low halves are multiples of 2^16. Their
/// products have a first digit of zero and a last of φ − 1.
#[test]
fn products_over_powers_of_phi_are_exact() {
    let (gpu, _) = open();
    let kernel = kernel("u64-mul24");
    let mut operands = operands();
    let near_the_top = |n: u64| ((n % 64 + 1) << 16).wrapping_neg();
    operands.extend((0..4096).map(|n| [near_the_top(n), near_the_top(n / 64), 0, 0]));
    // φ^6 ≡ 1.
    let over_phi = |x: u128, times: u32| (times..6).fold(x % P, |x, _| (x << 32) % P);
    let square = "square_over_phi(s[0])";
    check(&gpu, &kernel, square, &operands, |[x, ..]| {
        over_phi(x * x, 1)
    });
    let product = "multiply_over_radix(s[0], s[1])";
    check(&gpu, &kernel, product, &operands, |[a, b, ..]| {
        over_phi(a * b, 2)
    });
}

/// Tests products of `Loose` numbers whose halves are at both ends of their range. No word converts
/// to such a number, so the test builds them with `carried`.
#[test]
fn estimated_products_are_exact_at_the_ends_of_their_ranges() {
    let (gpu, _) = open();
    let operands = operands();
    let ends = [(0, 14), (6, 22), (0, 22), (6, 14)];
    let with_ends = |name| ends.map(|carries: (u128, u128)| (kernel(name), carries));
    for (kernel, (lo_carry, hi_carry)) in ["u32-f32", "u32-mul24"].map(with_ends).concat() {
        let loose = |x: &str| {
            format!(
                "carried(Product({x}.lo & SMALL_MASK, ({x}.lo >> SMALL_BITS) + {}u,
                {x}.hi & SMALL_MASK, ({x}.hi >> SMALL_BITS) + {}u))",
                lo_carry << 17,
                hi_carry << 17
            )
        };
        let value = |x: u128| (x + (lo_carry << 32) + (hi_carry << 64) + 22) % P;
        let expression = format!(
            "word_of(multiply_loose_plus({}, {}, s[2], vec2(-1, 1)))",
            loose("s[0]"),
            loose("s[1]")
        );
        check(&gpu, &kernel, &expression, &operands, |[a, b, c, _]| {
            value(a) * value(b) % P + c + RADIX
        });
    }
}

/// A corner is a state in which each half of a word is at an end of its range. Every linear form
/// that an MDS computes has its extremes there. So all 2^16 corners are tested, both exactly and
/// with some noise that makes the floats round.
#[test]
fn every_mds_is_exact_on_edge_pairs_and_all_corners() {
    let (gpu, _) = open();
    let words = all_words();
    let mut rng = rng();
    let mut states: Vec<[u64; 16]> = Vec::new();
    for n in 0..1usize << 16 {
        let corner = |lane: usize| 0u64.wrapping_sub((n >> lane & 1) as u64);
        let pattern = rng.next_u32();
        states.push(array::from_fn(|lane| {
            words[if pattern >> lane & 1 == 1 {
                n / 256
            } else {
                n % 256
            }]
        }));
        states.push(array::from_fn(corner));
        states.push(array::from_fn(|lane| {
            corner(lane) ^ rng.next_u64() & 0x0000_0fff_0000_0fff
        }));
    }
    let lane = |state: &[u64; 16], i: usize| {
        (0..16)
            .map(|j| u128::from(state[j]) * u128::from(MDS_COLUMN[(16 + i - j) % 16]))
            .sum::<u128>()
            % P
    };
    let expected: Vec<[u128; 16]> = states
        .iter()
        .map(|state| array::from_fn(|i| lane(state, i)))
        .collect();
    for kernel in &distinct(|kernel| kernel.mds) {
        let outputs = evaluate(&gpu, kernel, "mds(s)", &states);
        for ((state, output), expected) in states.iter().zip(outputs).zip(&expected) {
            assert_eq!(
                output.map(|word| u128::from(word) % P),
                *expected,
                "{} of {state:x?}",
                kernel.name
            );
        }
    }
}

/// The screen's limit for each state is the high half of lane 4 of that state's own MDS product,
/// which is the tightest limit that the state must pass. One word of each state is solved for, so
/// that the lane's value is an edge word.
#[test]
fn the_screen_passes_every_value_at_its_limit_and_few_others() {
    let (gpu, _) = open();
    let words = all_words();
    let mut rng = rng();
    let power = |x: u128, exponent: u128| {
        let step = |y: u128, bit: u32| y * y % P * [1, x][(exponent >> bit & 1) as usize] % P;
        (0..64).rev().fold(1, step)
    };
    let row = |lane: usize| u128::from(MDS_COLUMN[(20 - lane) % 16]);
    let inverse_entry = power(row(0), P - 2);
    for high in [0, 1, 2, 0x7fff_ffff, 0xfff7_fe00, 0xffff_fffe, 0xffff_ffff] {
        let mut states = Vec::new();
        for index in 0..1 << 14 {
            let mut state: [u64; 16] = array::from_fn(|_| match index % 4 {
                0 => 0,
                1 => u64::MAX - u64::from(rng.next_u32() % 2),
                2 => words[rng.next_u32() as usize % 256],
                _ => rng.next_u64(),
            });
            let low = [words[index / 4 % 16] as u32, rng.next_u32()][index / 64 % 2];
            let value = (high << 32 | u128::from(low)).min(P - 1);
            let others: u128 = (1..16).map(|it| row(it) * u128::from(state[it])).sum();
            let missing = (value * RADIX % P + P - others % P) % P;
            state[0] = (missing * inverse_entry % P) as u64;
            states.push(state);
        }
        let passing = |states: &[[u64; 16]]| {
            let passes = format!("Quad(vec4(u32(passes_screen(s, {high}u))), ZEROS)");
            let expression = format!("State({passes}, s[1], s[2], s[3])");
            let outputs = evaluate(&gpu, &kernel("u32"), &expression, states);
            outputs.iter().filter(|state| state[0] == 1).count()
        };
        assert_eq!(passing(&states), states.len(), "{high:x}");
        if high == 0 {
            states.fill_with(|| array::from_fn(|_| rng.next_u64()));
            assert!(passing(&states) < 10);
        }
    }
}
