//! The types that batches take: this crate's, and `twenty-first`'s with that feature.

use crate::{Digest, Element, Error, Result};
use bytemuck::Pod;

/// A type that lies in memory as Montgomery words. It cannot be named outside this crate.
///
/// # Safety
///
/// It has the size and alignment of `Words`, which is made of `u64`s alone, and any bits are a
/// value of it.
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// The `u64`, or the array of them, that has this type's layout.
    type Words: Pod;
}

/// An element of the base field or of its cubic extension, which hashes as its three coefficients.
///
/// It is [`Element`] or `[Element; 3]`, or with the `twenty-first` feature, that crate's
/// `BFieldElement` or `XFieldElement`. Digests come back in the same crate's type.
pub trait FieldElement: Plain {
    /// The base field's element.
    type Base: Plain;
    /// The type of the digests that hashing these elements returns.
    type Digest: AnyDigest;
}

/// A digest that batch calls take: this crate's [`Digest`] or, with the `twenty-first` feature,
/// that crate's `Digest`.
pub trait AnyDigest: Plain {}

// SAFETY: `Element` is a transparent `u64`.
unsafe impl Plain for Element {
    type Words = u64;
}

// SAFETY: `Digest` is a transparent array of five `Element`s.
unsafe impl Plain for Digest {
    type Words = [u64; 5];
}

// SAFETY: an array is its items, with no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    type Words = [T::Words; N];
}

impl FieldElement for Element {
    type Base = Self;
    type Digest = Digest;
}

impl FieldElement for [Element; 3] {
    type Base = Element;
    type Digest = Digest;
}

impl AnyDigest for Digest {}

/// The number of words in one `T`.
pub(crate) const fn width<T: Plain>() -> usize {
    const {
        assert!(size_of::<T>() == size_of::<T::Words>());
        assert!(align_of::<T>() == align_of::<u64>());
    }
    size_of::<T>() / size_of::<u64>()
}

pub(crate) fn words<T: Plain>(values: &[T]) -> &[u64] {
    // SAFETY: by `Plain`, the slice is this many aligned and initialised `u64`s.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len() * width::<T>()) }
}

pub(crate) fn words_mut<T: Plain>(values: &mut [T]) -> &mut [u64] {
    let len = values.len() * width::<T>();
    // SAFETY: as in `words`, and whatever is written is a value of `T`.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), len) }
}

/// Allocates `count` zeroed values. The allocator supplies the zeros, so no single thread has to
/// spend time writing them.
pub(crate) fn zeroed<T: Plain>(count: usize) -> Result<Vec<T>> {
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
    let mut words = bytemuck::allocation::try_zeroed_vec::<T::Words>(count)
        .map_err(|()| Error::Unavailable(format!("the host has no memory for {count} results")))?;
    #[cfg(target_os = "linux")]
    make_pages(bytemuck::cast_slice_mut(&mut words));
    let (pointer, len, capacity) = words.into_raw_parts();
    // SAFETY: by `Plain`, `T` has the layout that this was allocated with, and zeros are a `T`.
    Ok(unsafe { Vec::from_raw_parts(pointer.cast(), len, capacity) })
}

/// Has the system allocate the pages of a large result now, on every core, and as huge pages where
/// it allows. Faulting them in one by one, and later freeing them, takes longer than a GPU takes to
/// fill them.
#[cfg(target_os = "linux")]
fn make_pages(bytes: &mut [u8]) {
    use rayon::prelude::*;
    const HUGE_PAGE: usize = 2 << 20;
    let advise = |pages: &mut [u8], advice: libc::c_int| {
        // SAFETY: these are whole pages that we borrow, and neither advice changes their bytes.
        // If the system refuses, they are made when they are first written.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) };
    };
    if bytes.len() >= 16 * HUGE_PAGE {
        let skip = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let pages = bytes[skip..].as_chunks_mut::<HUGE_PAGE>().0;
        advise(pages.as_flattened_mut(), libc::MADV_HUGEPAGE);
        pages
            .par_iter_mut()
            .for_each(|page| advise(page, libc::MADV_POPULATE_WRITE));
    }
}

#[cfg(feature = "twenty-first")]
mod twenty_first_types {
    use super::{AnyDigest, FieldElement, Plain};
    use crate::Element;
    use twenty_first::prelude::{BFieldElement, Digest, XFieldElement};

    // Their `Digest` has no `repr`, so its layout is checked: one field that fills it.
    const _: () = {
        assert!(size_of::<Digest>() == size_of::<[BFieldElement; 5]>());
        assert!(align_of::<Digest>() == align_of::<u64>());
        assert!(std::mem::offset_of!(Digest, 0) == 0);
        assert!(BFieldElement::new(2).raw_u64() == Element::new(2).word());
    };

    // SAFETY: it is a transparent `u64`, and its safe `from_raw_u64` takes any bits.
    unsafe impl Plain for BFieldElement {
        type Words = u64;
    }

    // SAFETY: it is a transparent array of three `BFieldElement`s.
    unsafe impl Plain for XFieldElement {
        type Words = [u64; 3];
    }

    // SAFETY: by the assertions above, it is an array of five `BFieldElement`s.
    unsafe impl Plain for Digest {
        type Words = [u64; 5];
    }

    impl FieldElement for BFieldElement {
        type Base = Self;
        type Digest = Digest;
    }

    impl FieldElement for XFieldElement {
        type Base = BFieldElement;
        type Digest = Digest;
    }

    impl AnyDigest for Digest {}

    impl From<BFieldElement> for Element {
        fn from(element: BFieldElement) -> Self {
            Self::reduce(element.raw_u64().into())
        }
    }

    impl From<Element> for BFieldElement {
        fn from(element: Element) -> Self {
            Self::from_raw_u64(element.word())
        }
    }

    impl From<Digest> for crate::Digest {
        fn from(digest: Digest) -> Self {
            Self(digest.0.map(Element::from))
        }
    }

    impl From<crate::Digest> for Digest {
        fn from(digest: crate::Digest) -> Self {
            Self(digest.0.map(BFieldElement::from))
        }
    }
}
