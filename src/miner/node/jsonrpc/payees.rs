//! Checking that a source's work pays our addresses, so that we need not take its word.

use crate::Digest;
use crate::miner::SetupProblem;
use crate::miner::block::Payee;
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::Address;
use crate::neptune::header::path_pays;

/// Each address as a header holds it. Fails unless all are generation addresses, because only a
/// node knows what a header holds for any other kind.
pub(super) fn checkable_payees(addresses: &[Address]) -> Answer<Vec<Payee>> {
    let payee = |address: &Address| match address.derived_guesser() {
        Some(guesser) => Ok(Payee::new(guesser, Some(address.to_string()))),
        None => Err(Failure::setup(
            SetupProblem::AddressKind,
            format!(
                "we cannot check that a relay's work pays {address}, as we can for a generation \
                 address, which starts with nolga"
            ),
        )),
    };
    addresses.iter().map(payee).collect()
}

/// Fails unless the header with this path and this threshold pays one of `ours`.
pub(super) fn check_payee(pow_path: [Digest; 3], threshold: Digest, ours: &[Payee]) -> Answer<()> {
    let leaves = Vec::from_iter(ours.iter().map(|payee| payee.leaf));
    match path_pays(pow_path, threshold, &leaves) {
        true => Ok(()),
        false => Err(wrong_payee()),
    }
}

pub(super) fn wrong_payee() -> Failure {
    Failure::setup(
        SetupProblem::WrongPayee,
        "it gives work that does not pay our address, so none of its work is mined",
    )
}
