//! What a batch is, whichever device hashes it: a `Request` names a `Task` and its `Items`, and
//! the results go to an `Output`.

mod items;
mod output;
mod request;
mod settings;
pub(crate) mod types;

pub use items::Table;
pub(crate) use items::{Items, slices};
pub(crate) use output::{Output, copy_on_all_cores};
pub(crate) use request::{MOST_FOLDS, Request, Task};
pub use settings::Progress;
pub(crate) use settings::{LEAST_BUDGET, Meter, Settings};
pub use types::{AnyDigest, FieldElement};
