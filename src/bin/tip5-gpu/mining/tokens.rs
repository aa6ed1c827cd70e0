//! `--token`: each value is a bearer token, or after `@` a file of them.

use super::watched::Watched;
use anyhow::{Context, Result, ensure};

const FORM: &str = "1 to 1,024 ASCII characters with no space";

/// The tokens of one `--token` flag.
pub type TokenSource = Watched<Vec<String>>;

fn is_token(text: &str) -> bool {
    (1..=1024).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Reads the value of one `--token` flag, which must give at least one token.
pub fn read(value: &str) -> Result<TokenSource> {
    let is_file = value.starts_with('@');
    let parse = |text: &str| {
        // A token that stands alone may start with `#`, as it could in version 0.1.0. In a file it
        // may also be a last token that was withdrawn, which must not come back unnoticed.
        if is_token(text.trim()) {
            if is_file && text.trim().starts_with('#') {
                log::warn!(
                    "the only word of {value} starts with #, and is taken as a token; if it is a \
                     comment, put a space after the #"
                );
            }
            return Ok(vec![text.trim().to_owned()]);
        }
        ensure!(is_file, "it must be {FORM}");
        let tokens = list(text)?;
        ensure!(!tokens.is_empty(), "it holds no token, which is {FORM}");
        Ok(tokens)
    };
    let name = match is_file {
        true => format!("--token {value}"),
        false => "--token".to_owned(),
    };
    let source = Watched::read(name.clone(), value, parse);
    source.with_context(|| format!("bad {name}"))
}

/// Parses a file's tokens, one a line. A word that starts with `#` begins a comment. Tokens are
/// secret, so an error never quotes the file.
pub fn list(text: &str) -> Result<Vec<String>> {
    let mut tokens = Vec::new();
    let text = text.replace("\r\n", "\n");
    for (line, number) in text.split(['\n', '\r']).zip(1..) {
        let mut words = line
            .split_whitespace()
            .take_while(|it| !it.starts_with('#'));
        let Some(token) = words.next() else {
            continue;
        };
        ensure!(
            is_token(token) && words.next().is_none(),
            "line {number}: a line has one token, of {FORM}; put # before any other text"
        );
        tokens.push(token.to_owned());
    }
    Ok(tokens)
}

pub fn merge(sources: &[TokenSource]) -> Vec<String> {
    let tokens = sources.iter().flat_map(|source| &source.content);
    tokens.cloned().collect()
}

#[test]
fn a_file_has_one_token_a_line_and_its_errors_show_none() {
    let text = "# friends\r\n\r\n a,b#c  # first\r\n#withdrawn\rS3cret\t\n";
    assert_eq!(list(text).unwrap(), ["a,b#c", "S3cret"]);
    for text in [
        "one\ns3cret other",
        "one\r\ns3creté",
        &format!("one\n{}", "s3cret".repeat(200)),
    ] {
        let message = list(text).unwrap_err().to_string();
        assert!(message.starts_with("line 2") && !message.contains("s3cret"));
    }
    assert_eq!(read("#alone").unwrap().content, ["#alone"]);
}
