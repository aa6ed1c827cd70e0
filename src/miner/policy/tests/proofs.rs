//! Which further proofs are kept, in memory and on disk.

use super::super::stored_proofs::StoredProofs;
use super::{Action, Duration, Network};
use crate::miner::block::{FurtherProof, MAX_FURTHER_PROOFS, ProofName, ProvedBlock};

fn proof(number: u64) -> FurtherProof {
    FurtherProof::from_values([number]).unwrap()
}

fn name(body_tag: u64, number: u64) -> ProofName {
    let block = ProvedBlock {
        network: Network::Main,
        height: 10,
        body_tag,
    };
    let digest = proof(number).digest;
    ProofName { block, digest }
}

/// Offers a proof of a block. Returns whether it is to be written, and the proofs to be removed.
fn add(stored: &mut StoredProofs, body_tag: u64, number: u64) -> (bool, Vec<ProofName>) {
    let mut actions = Vec::new();
    let block = name(body_tag, number).block;
    stored.add(block, proof(number), Duration::ZERO, &mut actions);
    let is_written = actions.iter().any(|it| matches!(it, Action::SaveProof(..)));
    let dropped = actions.into_iter().filter_map(|action| match action {
        Action::DropProof(name) => Some(name),
        _ => None,
    });
    (is_written, dropped.collect())
}

/// `None` if a block with this proof would be refused, and else whether its words are in memory.
fn is_in_memory(stored: &StoredProofs, name: ProofName) -> Option<bool> {
    let found = stored.of(name.block)?.find(name)?;
    Some(found.words.is_some())
}

#[test]
fn a_proof_is_written_once_and_used_only_after_that() {
    let mut stored = StoredProofs::new(2);
    assert_eq!(add(&mut stored, 1, 7), (true, vec![]));
    assert_eq!(add(&mut stored, 1, 7), (false, vec![]));
    assert_eq!(is_in_memory(&stored, name(1, 7)), None);

    stored.hear_stored(name(1, 7));
    assert_eq!(is_in_memory(&stored, name(1, 7)), Some(true));
    assert_eq!(add(&mut stored, 1, 7), (false, vec![]));
}

#[test]
fn an_older_blocks_proofs_leave_memory_first_and_then_the_disk() {
    let mut stored = StoredProofs::new(2);
    add(&mut stored, 1, 7);
    add(&mut stored, 1, 8);
    stored.hear_stored(name(1, 7));
    assert_eq!(add(&mut stored, 2, 9), (true, vec![]));
    stored.hear_stored(name(1, 8));
    let first_block = vec![name(1, 7), name(1, 8)];
    for &name in &first_block {
        assert_eq!(is_in_memory(&stored, name), Some(false));
    }

    assert_eq!(add(&mut stored, 3, 9), (true, first_block));
    assert_eq!(is_in_memory(&stored, name(1, 7)), None);
}

#[test]
fn an_earlier_runs_proofs_count_towards_the_bound_and_are_written_again_before_use() {
    let mut stored = StoredProofs::new(2);
    let earlier = (1..MAX_FURTHER_PROOFS as u64).map(|number| name(1, number));
    stored.restore(earlier.collect(), &mut Vec::new());
    assert_eq!(add(&mut stored, 1, 1000), (true, vec![]));
    assert_eq!(add(&mut stored, 1, 1001), (false, vec![]));

    assert_eq!(add(&mut stored, 1, 7), (true, vec![]));
    assert_eq!(is_in_memory(&stored, name(1, 7)), Some(false));
    stored.hear_stored(name(1, 7));
    assert_eq!(is_in_memory(&stored, name(1, 7)), Some(true));
}
