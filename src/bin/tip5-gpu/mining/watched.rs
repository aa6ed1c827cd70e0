//! A flag's value, which after `@` names a file. Such a file is read again when it changes.

use super::text_file::read_text;
use anyhow::{Result, anyhow};
use std::path::{Path, PathBuf};

const MAX_FILE_MIB: u64 = 1;

/// A file's text, or why it cannot be read.
type FileText = Result<String, String>;

pub struct Watched<T> {
    /// How messages name it. That never shows a value which could be secret.
    pub name: String,
    /// What its last good text came to.
    pub content: T,
    file: Option<WatchedFile>,
}

struct WatchedFile {
    path: PathBuf,
    /// What was last taken up or refused, and what was last read.
    settled: FileText,
    latest: FileText,
}

impl<T> Watched<T> {
    pub fn read(name: String, value: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Self> {
        let Some(path) = value.strip_prefix('@') else {
            return Ok(Self {
                name,
                content: parse(value)?,
                file: None,
            });
        };
        let path = crate::paths::from_home(Path::new(path));
        let text = read_text(&path, MAX_FILE_MIB)?;
        Ok(Self {
            name,
            content: parse(&text)?,
            // A pipe can be read only once.
            file: path.is_file().then(|| WatchedFile {
                path,
                settled: Ok(text.clone()),
                latest: Ok(text),
            }),
        })
    }

    pub fn can_change(&self) -> bool {
        self.file.is_some()
    }

    /// Reads its file again, and says whether the content is new. A bad file is an error once, and
    /// leaves the content as it was.
    ///
    /// A text counts only when two calls in a row have read it, as an editor may be halfway through
    /// saving.
    pub fn refresh(&mut self, parse: impl Fn(&str) -> Result<T>) -> Result<bool> {
        let Some(file) = &mut self.file else {
            return Ok(false);
        };
        let text = read_text(&file.path, MAX_FILE_MIB).map_err(|error| format!("{error:#}"));
        let is_steady = text == file.latest;
        file.latest = text;
        if !is_steady || file.latest == file.settled {
            return Ok(false);
        }
        file.settled = file.latest.clone();
        let text = file.settled.as_ref().map_err(|cause| anyhow!("{cause}"))?;
        self.content = parse(text)?;
        Ok(true)
    }
}

#[test]
fn a_file_counts_once_it_is_steady_and_a_bad_one_is_told_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |text| std::fs::write(&file, text).unwrap();
    let parse = |text: &str| Ok(text.parse::<u32>()?);
    write("1");
    let value = format!("@{}", file.path().display());
    let mut watched = Watched::read(String::new(), &value, parse).unwrap();
    for (text, outcome, content) in [
        ("1", Some(false), 1),
        ("2", Some(false), 1),
        ("23", Some(false), 1),
        ("23", Some(true), 23),
        ("23", Some(false), 23),
        ("x", Some(false), 23),
        ("x", None, 23),
        ("x", Some(false), 23),
    ] {
        write(text);
        assert_eq!(watched.refresh(parse).ok(), outcome, "{text}");
        assert_eq!(watched.content, content);
    }
}
