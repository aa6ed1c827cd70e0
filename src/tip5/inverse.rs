//! The inverses of a round's two layers: the MDS matrix and the S-boxes. They serve to move round
//! constants in front of the MDS, and to find test inputs that reach a chosen state.

use super::Element;
use super::constants::{MDS_COLUMN, byte_map};
use super::reference::{LOOKUP_LANES, State};
use std::array;
use std::sync::LazyLock;

/// Multiplies a state by the inverse of the MDS matrix.
pub(crate) fn unmix(state: &State) -> State {
    // The inverse of a circulant matrix is circulant. To find its column, take the discrete Fourier
    // transform of the matrix's column, invert each entry, and transform back. 2^12 has order 16 in
    // the field, so it is the transform's root of unity.
    static INVERSE_COLUMN: LazyLock<State> = LazyLock::new(|| {
        let root = Element::new(1 << 12);
        let transform = |x: &State, step: usize| -> State {
            array::from_fn(|k| dot(|j| x[j].times(root.power((step * j * k % 16) as u64))))
        };
        let spectrum = transform(&MDS_COLUMN.map(|c| Element::new(c.into())), 1);
        let inverse = |x: Element| x.times(Element::new(16)).power(Element::MODULUS - 2);
        transform(&spectrum.map(inverse), 15)
    });
    array::from_fn(|i| dot(|j| INVERSE_COLUMN[(16 + i - j) % 16].times(state[j])))
}

fn dot(term: impl Fn(usize) -> Element) -> Element {
    (0..16).map(term).fold(Element::ZERO, Element::plus)
}

/// The inverse of a lane's S-box.
pub(super) fn unsubstitute(lane: usize, y: Element) -> Element {
    /// 7 times this is 1 modulo p − 1.
    const SEVENTH_ROOT: u64 = 10_540_996_611_094_048_183;
    if lane >= LOOKUP_LANES {
        return y.power(SEVENTH_ROOT);
    }
    let unmap = |byte: u8| (0..=255).find(|&b| byte_map(b) == byte).unwrap_or(byte);
    Element::reduce(u64::from_le_bytes(y.word().to_le_bytes().map(unmap)).into())
}
