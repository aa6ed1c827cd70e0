//! Paths as people type them.

use clap::builder::{PathBufValueParser, TypedValueParser};
use std::path::{Path, PathBuf};

/// Puts the home folder in place of a leading `~`. A shell does that only at the start of a word,
/// so not in `--flag=~/x` or `@~/x`, and nothing does it in a configuration file.
pub fn from_home(path: &Path) -> PathBuf {
    shellexpand::path::tilde(path).into_owned()
}

/// The parser for every argument that is a path.
pub fn parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| from_home(&path))
}
