//! Splits one line of input into fields, as people type it or export it from a spreadsheet.

use super::Element;
use crate::{Error, Result};

/// The digits of the longest element.
const MOST_DIGITS: usize = 20;

/// The fields of a line such as `1, 2, 3`, `[1; 2; 3]` or `"1" "2" "3"`.
///
/// Commas, semicolons and white space separate fields. Brackets and quotes may surround them.
///
/// ```
/// use tip5_gpu::{Element, InputLine};
///
/// let line = InputLine::parse("[1; 2; 3]")?.expect("it is not blank");
/// assert_eq!(line.elements()?, [1, 2, 3].map(Element::new));
/// assert!(InputLine::parse("1,,3").is_err());
/// # Ok::<(), tip5_gpu::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputLine<'a> {
    fields: Vec<&'a str>,
}

impl<'a> InputLine<'a> {
    /// Splits a line into fields, or gives `None` if the line is blank. A line of brackets alone,
    /// such as `[]`, is an input with no fields.
    ///
    /// Fails on text that might hash as something other than was meant: an empty cell before a
    /// field, a number with its thousands separated, or a list that runs over several lines.
    pub fn parse(line: &'a str) -> Result<Option<Self>> {
        let line = line.trim_end_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
        if line.trim_start().contains(['\r', '\n']) {
            return Err(Error::invalid(
                "it has a carriage return or a line feed within it; end lines with LF or CRLF",
            ));
        }
        if line.matches(['[', '(']).count() != line.matches([']', ')']).count() {
            return Err(Error::invalid(
                "its brackets do not pair up; put each input on one line",
            ));
        }
        if let Some(cell) = grouped_cell(line.trim_start()) {
            return Err(Error::invalid(format!(
                "{:?} may be one number or several; do not separate thousands",
                cell.trim()
            )));
        }
        let fields = split(without_indentation(line))?;
        Ok((!fields.is_empty() || line.contains(['[', '('])).then_some(Self { fields }))
    }

    /// The fields, with no quotes, brackets or spaces.
    pub fn fields(&self) -> &[&'a str] {
        &self.fields
    }

    /// Parses the fields as decimal elements. The error names the first field that is not an
    /// element.
    pub fn elements(&self) -> Result<Vec<Element>> {
        let parse = |(field, number): (&&str, usize)| {
            field
                .parse()
                .map_err(|cause| Error::invalid(format!("field {number}: {cause}")))
        };
        self.fields.iter().zip(1..).map(parse).collect()
    }
}

/// Strips leading white space, unless the line could be a row of tab-separated numbers. In such a
/// row a leading tab marks an empty cell, which must be refused.
fn without_indentation(line: &str) -> &str {
    let rest = line.trim_start();
    let cell = rest.trim_matches('"');
    let is_number = cell.len() <= MOST_DIGITS && cell.bytes().all(|byte| byte.is_ascii_digit());
    let has_tabs_alone = rest.contains('\t') && !rest.contains([',', ';']);
    if is_number || has_tabs_alone {
        line
    } else {
        rest
    }
}

/// The separators that lie between two fields, or before the first field.
#[derive(Default)]
struct Gap {
    /// Commas and semicolons.
    commas: usize,
    tabs: usize,
    /// Whether a quote or a bracket has opened in this gap.
    has_opened: bool,
    /// Whether a quote or a bracket has also closed after that, as in `""` and `[]`.
    has_empty_pair: bool,
}

impl Gap {
    /// Whether the gap holds an empty cell. Tabs end cells only in a gap with no comma or
    /// semicolon, as beside those they are just padding.
    fn has_empty_cell(&self, follows_a_field: bool) -> bool {
        let cell_ends = if self.commas > 0 {
            self.commas
        } else {
            self.tabs
        };
        self.has_empty_pair || cell_ends > usize::from(follows_a_field)
    }
}

fn split(line: &str) -> Result<Vec<&str>> {
    let separates = |c: char| c.is_whitespace() || ",;[]()\"'".contains(c);
    let mut fields = Vec::new();
    let mut gap = Gap::default();
    let mut is_quoted = false;
    for piece in line.split_inclusive(separates) {
        let field = piece.strip_suffix(separates).unwrap_or(piece);
        if !field.is_empty() {
            if std::mem::take(&mut gap).has_empty_cell(!fields.is_empty()) {
                let number = fields.len() + 1;
                let cause = format!("it has an empty cell before field {number}");
                return Err(Error::invalid(cause));
            }
            fields.push(field);
        }
        let separator = &piece[field.len()..];
        is_quoted ^= matches!(separator, "\"" | "'");
        match (separator, is_quoted) {
            ("," | ";", _) => gap.commas += 1,
            ("\t", _) => gap.tabs += 1,
            ("[" | "(", _) | ("\"" | "'", true) => gap.has_opened = true,
            ("]" | ")", _) | ("\"" | "'", false) => gap.has_empty_pair |= gap.has_opened,
            _ => {}
        }
    }
    Ok(fields)
}

/// Finds a cell that may be one number with its thousands separated. A comma or a space is suspect
/// only if some other mark separates the line's cells, as in `7;1,000`. An apostrophe always is.
fn grouped_cell(line: &str) -> Option<&str> {
    let cells = |ends: &'static [char]| line.split(ends).filter(|cell| cell.len() < line.len());
    let mut words = line.split([';', '\t', '"', ',', ' ']);
    cells(&[';', '\t', '"'])
        .find(|cell| is_grouped(cell, |c| c == ','))
        .or_else(|| cells(&[';', '\t', '"', ',']).find(|it| is_grouped(it, char::is_whitespace)))
        .or_else(|| words.find(|word| is_grouped(word, |c| c == '\'')))
}

/// Whether a cell is a number with its digits in groups of three, such as `1,000`, and with no more
/// groups than a 64-bit number has.
fn is_grouped(cell: &str, is_separator: fn(char) -> bool) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let Some((first, rest)) = cell.trim().split_once(is_separator) else {
        return false;
    };
    let is_group =
        |(index, group): (usize, &str)| index < 6 && group.len() == 3 && is_digits(group);
    (1..=3).contains(&first.len())
        && is_digits(first)
        && rest.split(is_separator).enumerate().all(is_group)
}

#[cfg(test)]
mod tests {
    use super::InputLine;

    #[test]
    fn untidy_lines_give_the_fields_of_a_clean_one() {
        for line in [
            "1 2 3",
            "1\t2\t3\t\t\r\n",
            "\t1 2 3",
            "\t\t[1,\t2,\t\t3],",
            "[1; 2; 3]",
            "(1, 2, 3,)",
            "\"1\" \"2\" \"3\"",
            "\"1\"\t\"2\"\t\"3\"\t\"\"",
            "['1', '2', '3']",
            "[[1], [2], [3]]",
            "\"[1, 2, 3]\"",
        ] {
            let parsed = InputLine::parse(line).unwrap().unwrap();
            assert_eq!(parsed.fields(), ["1", "2", "3"], "{line:?}");
        }
        for line in ["", " \t\r\n", ",,;", "\"\",\"\""] {
            assert_eq!(InputLine::parse(line).unwrap(), None, "{line:?}");
        }
        assert!(InputLine::parse("[]").unwrap().unwrap().fields().is_empty());
        let digest = "0".repeat(80);
        let indented = format!("\t{digest}");
        let parsed = InputLine::parse(&indented).unwrap().unwrap();
        assert_eq!(parsed.fields(), [digest]);
    }

    #[test]
    fn an_empty_cell_is_refused_however_it_is_written() {
        for (line, field) in [
            ("1,,3", 2),
            ("1; ;3", 2),
            ("1\t\t3", 2),
            ("1 \t \t3", 2),
            ("\t2\t3", 1),
            ("\t2", 1),
            ("\t\"2\"", 1),
            (",2,3", 1),
            ("[,2,3]", 1),
            ("1 \"\" 3", 2),
            ("1 ' ' 3", 2),
            ("\"\" 2 3", 1),
            ("\"1\"\t\"\"\t\"3\"", 2),
            ("[1] [] [3]", 2),
        ] {
            let error = InputLine::parse(line).unwrap_err().to_string();
            let cause = format!("empty cell before field {field}");
            assert!(error.contains(&cause), "{line:?}: {error}");
        }
    }

    #[test]
    fn grouped_digits_and_several_lines_are_refused() {
        for (line, cause) in [
            ("7,\"1,000\"", "thousands"),
            ("7;1 000", "thousands"),
            ("1'000'000", "thousands"),
            ("1\n2", "line feed"),
            ("[1,", "brackets"),
        ] {
            let error = InputLine::parse(line).unwrap_err().to_string();
            assert!(error.contains(cause), "{line:?}: {error}");
        }
    }
}
