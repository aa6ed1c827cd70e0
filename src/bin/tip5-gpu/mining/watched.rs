//! A flag's value, which after `@` names a file. Such a file is read again when it changes.

use super::text_file::read_text;
use anyhow::{Result, anyhow};
use std::path::{Path, PathBuf};

const MAX_FILE_MIB: u64 = 1;

/// A file's text, or why it cannot be read.
type FileText = Result<String, String>;

/// A flag's parsed value, with the file that it came from if that can change.
pub struct Watched<T> {
    /// What messages call the flag. This never shows a value which could be secret.
    pub name: String,
    /// What the last good text was parsed into.
    pub content: T,
    file: Option<WatchedFile>,
}

struct WatchedFile {
    path: PathBuf,
    /// The last text that was acted on, whether it was taken up or refused.
    settled: FileText,
    /// The text of the last read, which the next read must equal for it to count.
    latest: FileText,
}

impl<T> Watched<T> {
    /// Parses the flag's value, or the text of the file that it names after `@`.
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

    /// Reads the file again, and returns whether `content` was replaced. A bad file gives an error
    /// once, and leaves the content as it was.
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
