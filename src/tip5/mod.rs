//! The field, digests and the CPU reference. Nothing here knows of a GPU.

pub(crate) mod constants;
mod digest;
mod element;
pub(crate) mod reference;

pub use digest::Digest;
pub use element::Element;
pub use reference::Params;
