//! Batches from host memory agree with `twenty-first`, in its own types.

use crate::fixtures::*;
use proptest::collection::vec;
use proptest::prelude::*;
use tip5_gpu::{
    DeviceChoice, DeviceKind, Element, Error, Feature, Hasher, Options, Params, Puzzle, Table, Wait,
};
use twenty_first::prelude::{self as peer, BFieldElement, Digest, Tip5, XFieldElement};

fn digest() -> impl Strategy<Value = Digest> + Clone {
    prop::array::uniform5(element()).prop_map(Digest)
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn permutations(states in vec(prop::array::uniform16(element()), 0..300)) {
        let permute = |&state: &[BFieldElement; 16]| {
            let mut sponge = Tip5 { state };
            sponge.permutation();
            sponge.state
        };
        let expected: Vec<_> = states.iter().map(permute).collect();
        for hasher in &*EVERY_KERNEL {
            prop_assert_eq!(&hasher.permute_many(&states).wait()?, &expected);
        }
    }

    #[test]
    fn pairs(pairs in vec([digest(), digest()], 0..300)) {
        for hasher in &*EVERY_KERNEL {
            prop_assert_eq!(hasher.hash_pair_many(&pairs).wait()?, Tip5::hash_pair_many(&pairs));
        }
    }

    #[test]
    fn ragged_inputs(inputs in vec(vec(element(), 0..45), 0..150)) {
        let expected: Vec<_> = inputs.iter().map(|input| Tip5::hash_varlen(input)).collect();
        for hasher in &*EVERY_KERNEL {
            prop_assert_eq!(&hasher.hash_varlen_many(&inputs).wait()?, &expected);
        }
    }

    #[test]
    fn tables_of_either_field(seed in 0..99u64, width in 1..25usize, height in 1..200usize) {
        let base = elements(seed, 3 * width * height);
        let extension: Vec<_> = base.as_chunks().0.iter().map(|x| XFieldElement::new(*x)).collect();
        let base_columns: Vec<_> = base.chunks(3 * height).collect();
        let columns: Vec<_> = extension.chunks(height).collect();
        for hasher in &*EVERY_KERNEL {
            let hashed = hasher.hash_rows(&Table::from_rows(&base, width)?).wait()?;
            prop_assert_eq!(hashed, row_hashes(&base, width));
            let hashed = hasher.hash_rows(&Table::from_rows(&extension, width)?).wait()?;
            prop_assert_eq!(hashed, row_hashes(&base, 3 * width));
            let hashed = hasher.hash_rows_of_columns(&base_columns).wait()?;
            prop_assert_eq!(hashed, Tip5::hash_rows_of_columns(&base_columns));
            let hashed = hasher.hash_rows_of_columns(&columns).wait()?;
            prop_assert_eq!(hashed, Tip5::hash_rows_of_columns(&columns));
        }
    }

    #[test]
    fn trees_and_their_proofs(height in 0..11u32, picks in vec(any::<usize>(), 1..9)) {
        let cells = elements(height.into(), 7 << height);
        let (table, leafs) = (Table::from_rows(&cells, 7)?, row_hashes(&cells, 7));
        let expected = peer::MerkleTree::sequential_new(&leafs)?;
        let picks: Vec<_> = picks.iter().map(|pick| pick % leafs.len()).collect();
        for hasher in &*EVERY_KERNEL {
            let tree = hasher.merkle_tree(&leafs).wait()?;
            prop_assert_eq!(tree.nodes(), nodes(&leafs));
            prop_assert_eq!(&hasher.merkle_tree_of_rows(&table).wait()?, &tree);
            prop_assert_eq!(hasher.merkle_root(&leafs).wait()?, expected.root());
            prop_assert_eq!(hasher.merkle_root_of_rows(&table).wait()?, expected.root());
            let proof = tree.inclusion_proof_for_leaf_indices(&picks)?;
            prop_assert_eq!(&proof, &expected.inclusion_proof_for_leaf_indices(&picks)?);
            prop_assert!(proof.verify(expected.root()));
        }
    }

    #[test]
    fn nonces(nonces in vec(digest(), 0..300), left in digest(), right in digest()) {
        let puzzle = Puzzle::builder().hash_varlen().hash_with_left(left.into());
        let puzzle = puzzle.hash_with_right(right.into()).build()?;
        let hash = |it: &Digest| Tip5::hash_pair(Tip5::hash_pair(left, Tip5::hash_varlen(&it.0)), right);
        let expected: Vec<_> = nonces.iter().map(hash).collect();
        for hasher in &*EVERY_KERNEL {
            prop_assert_eq!(&hasher.hash_nonces(&puzzle, &nonces).wait()?, &expected);
        }
    }
}

/// With no kernel named, up to 2,048 nonces take another kernel than more do.
#[test]
fn nonces_on_both_sides_of_the_switch_of_kernels() {
    let options = options().device(crate::kernels::full_adapter());
    let options = options.without_feature(Feature::F64);
    let hasher = Hasher::open(&options).wait().unwrap();
    hasher.warm_up().wait().unwrap();
    let puzzle = Puzzle::builder_with(Params::NOCKCHAIN).hash_varlen();
    let puzzle = puzzle.build().unwrap();
    for count in [1, 2048, 2049] {
        let nonces = digests(1, count);
        let hash = |nonce: &Digest| Digest::from(puzzle.hash((*nonce).into()));
        let expected: Vec<_> = nonces.iter().map(hash).collect();
        assert_eq!(
            hasher.hash_nonces(&puzzle, &nonces).wait().unwrap(),
            expected
        );
    }
}

#[test]
fn trees_take_nockchains_parameters() {
    let leafs: Vec<tip5_gpu::Digest> = digests(3, 4).into_iter().map(Into::into).collect();
    let pair = |left, right| Params::NOCKCHAIN.hash_pair(left, right);
    let expected = pair(pair(leafs[0], leafs[1]), pair(leafs[2], leafs[3]));
    for hasher in EVERY_KERNEL
        .iter()
        .map(|it| it.with_params(Params::NOCKCHAIN))
    {
        assert_eq!(hasher.merkle_root(&leafs).wait().unwrap(), expected);
        assert_eq!(hasher.merkle_tree(&leafs).wait().unwrap().root(), expected);
    }
}

/// `from_raw_u64` can make a word of p or more, which stands for its residue.
#[test]
fn unreduced_words_hash_as_their_residues() {
    let raw = |word| [vec![BFieldElement::from_raw_u64(word); 10]];
    let expected = [Tip5::hash_varlen(&raw(u64::MAX - Element::MODULUS)[0])];
    for hasher in &*EVERY_KERNEL {
        assert_eq!(
            hasher.hash_varlen_many(&raw(u64::MAX)).wait().unwrap(),
            expected
        );
    }
}

#[test]
fn nothing_in_gives_nothing_out() {
    let (none, no_digests): (&[Element], &[tip5_gpu::Digest]) = (&[], &[]);
    let puzzle = Puzzle::builder().permute().build().unwrap();
    for hasher in &*EVERY_KERNEL {
        let results = [
            hasher.hash_varlen_many(&[none; 0]).wait(),
            hasher.hash_rows(&Table::from_rows(none, 3).unwrap()).wait(),
            hasher.hash_rows_of_columns(&[none; 0]).wait(),
            hasher.hash_rows_of_columns(&[none; 2]).wait(),
            hasher.hash_pair_many(no_digests.as_chunks().0).wait(),
            hasher.hash_nonces(&puzzle, no_digests).wait(),
        ];
        assert!(results.into_iter().all(|it| it.unwrap().is_empty()));
    }
}

#[test]
fn bad_shapes_are_refused_with_their_cause() {
    let (hasher, cells) = (&ROOMY.hasher, elements(0, 12));
    let three_rows = Table::from_rows(&cells, 4).unwrap();
    let tree = hasher.merkle_tree(&digests(0, 4)).wait().unwrap();
    for (error, cause) in [
        (Table::from_rows(&cells, 5).err(), "12 cells are not whole"),
        (Table::from_rows(&cells[..0], 0).err(), "of 0 columns"),
        (
            Table::from_columns(&[&cells[..2], &cells[..3]]).err(),
            "column 1 has 3",
        ),
        (hasher.merkle_root(&digests(0, 0)).wait().err(), "not 0"),
        (hasher.merkle_tree(&digests(0, 6)).wait().err(), "not 6"),
        (
            hasher.merkle_root_of_rows(&three_rows).wait().err(),
            "not 3",
        ),
        (
            hasher.merkle_tree_of_rows(&three_rows).wait().err(),
            "not 3",
        ),
        (tree.authentication_structure(&[0, 4]).err(), "no leaf 4"),
        (
            hasher.with_memory_budget(LEAST_BUDGET - 1).err(),
            "below the least",
        ),
    ] {
        let is_right = matches!(&error, Some(Error::InvalidInput(text)) if text.contains(cause));
        assert!(is_right, "{error:?} should say {cause:?}");
    }
}

#[test]
fn threads_share_a_handle_and_move_its_futures() {
    let (hasher, cells) = (&ROOMY.hasher, elements(9, 20 << 8));
    let table = Table::from_rows(&cells, 20).unwrap();
    let (inputs, leafs) = (Vec::from_iter(cells.chunks(20)), row_hashes(&cells, 20));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let work = async {
                assert_eq!(hasher.hash_varlen_many(&inputs).await.unwrap(), leafs);
                let tree = hasher.merkle_tree_of_rows(&table).await.unwrap();
                assert_eq!(tree.nodes(), nodes(&leafs));
                assert_eq!(hasher.merkle_root(&leafs).await.unwrap(), tree.root());
            };
            scope.spawn(|| work.wait());
        }
    });
}

#[test]
fn with_nothing_named_a_software_adapter_gives_way_to_the_cpu() {
    let has_gpu = tip5_gpu::devices(&options()).wait()[0].is_gpu();
    let device = |options: Options| Hasher::open(&options).wait().unwrap().device().clone();
    let chosen = device(options());
    assert_eq!(
        (chosen.is_gpu(), chosen.kind == DeviceKind::Cpu),
        (has_gpu, !has_gpu)
    );
    assert_eq!(device(options().kernel("u32")).index, Some(0));
    for name in ["portable", "reference"] {
        assert_eq!(device(options().kernel(name)).kind, DeviceKind::Cpu);
    }
}

/// The CPU cuts a batch by its threads, so every count of them must give the same tree.
#[test]
fn the_cpu_is_exact_on_any_count_of_threads() {
    let cpu = Hasher::open(&options().device(DeviceChoice::Cpu))
        .wait()
        .unwrap();
    let cells = elements(8, 13 << 13);
    let ragged = Vec::from_iter((0..300).map(|index| &cells[index..][..index * index % 997]));
    let ragged_hashes = Vec::from_iter(ragged.iter().map(|it| Tip5::hash_varlen(it)));
    for threads in [1, 3, 16, 100] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.build().unwrap().install(|| {
            assert_eq!(cpu.hash_varlen_many(&ragged).wait().unwrap(), ragged_hashes);
            for height in 0..=13 {
                let table = Table::from_rows(&cells[..13 << height], 13).unwrap();
                let leafs = row_hashes(&cells[..13 << height], 13);
                let expected = nodes(&leafs);
                assert!(cpu.merkle_tree_of_rows(&table).wait().unwrap().nodes() == expected);
                assert!(cpu.merkle_tree(&leafs).wait().unwrap().nodes() == expected);
                assert_eq!(cpu.merkle_root_of_rows(&table).wait().unwrap(), expected[1]);
                assert_eq!(cpu.merkle_root(&leafs).wait().unwrap(), expected[1]);
            }
        });
    }
}
