//! The blocks as CSV. Strangers choose some of its text, so none of that may be read as a formula.

use super::accounts::{is_paid, locked_half};
use crate::mining::words::{date, fate, plain, time};
use std::io::Write;
use tip5_gpu::miner::FoundBlock;

const COLUMNS: [&str; 13] = [
    "time_utc",
    "network",
    "height",
    "fate",
    "guesser_reward",
    "composer_reward",
    "earned",
    "locked",
    "locked_until",
    "rig",
    "address",
    "reason",
    "hash",
];
/// Without this, Excel reads the file in the system's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// A cell that starts with one of these is a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn write(blocks: &[FoundBlock], mut out: impl Write) -> anyhow::Result<()> {
    out.write_all(BYTE_ORDER_MARK.as_bytes())?;
    let mut rows = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    rows.write_record(COLUMNS)?;
    for block in blocks {
        rows.write_record(row(block))?;
    }
    Ok(rows.flush()?)
}

fn row(block: &FoundBlock) -> [String; COLUMNS.len()] {
    let coins = |amount: f64| format!("{amount:.8}");
    let text = |text: &Option<String>| text.as_deref().map(as_text).unwrap_or_default();
    // `earned` and `locked` are zero unless the block was accepted, so that the sums of those two
    // columns are right.
    let locked = if is_paid(block) {
        locked_half(block)
    } else {
        0.0
    };
    [
        // A spreadsheet recognises a time only without RFC 3339's `T` and `Z`.
        time(block.time).replace('T', " ").replace('Z', ""),
        block.network(),
        block.height.to_string(),
        fate(block.fate),
        coins(block.reward),
        block.composer_reward.map(coins).unwrap_or_default(),
        coins(2.0 * locked),
        coins(locked),
        if is_paid(block) {
            date(block.locked_until())
        } else {
            String::new()
        },
        text(&block.rig),
        text(&block.address),
        text(&block.reason),
        block.hash.to_string(),
    ]
}

/// Puts an apostrophe before text that a spreadsheet would take for something else. Where the comma
/// is the decimal mark, a spreadsheet splits cells at semicolons, so each part after one is guarded too.
fn as_text(text: &str) -> String {
    let text = plain(text);
    let guarded = |(place, part): (usize, &str)| {
        let is_formula = part
            .trim_start_matches([' ', '"'])
            .starts_with(FORMULA_STARTS);
        match is_formula || (place == 0 && could_be_a_value(part)) {
            true => format!("'{part}"),
            false => part.to_owned(),
        }
    };
    Vec::from_iter(text.split(';').enumerate().map(guarded)).join(";")
}

/// Whether a spreadsheet could take the text for a number, a date or a truth value, as it would
/// `007`, `Mar1` and `true`.
fn could_be_a_value(text: &str) -> bool {
    let text = text.to_lowercase();
    let first_word = text
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default();
    let is_month = first_word.len() >= 3 && MONTHS.iter().any(|it| it.starts_with(first_word));
    first_word.is_empty() || is_month || ["true", "false"].contains(&text.trim_end())
}

#[test]
fn only_text_that_could_be_misread_is_marked() {
    for text in ["rig7", "Büro, \"links\"", "mark-2", "a; b", "nolgam1qq…"] {
        assert_eq!(as_text(text), text);
    }
    for text in [
        "=1+1", " +1", "-2", "@sum", "007", "1e5", "10.0.0.1", "Mar1", "sept-2", "TRUE",
    ] {
        assert_eq!(as_text(text), format!("'{text}"));
    }
    assert_eq!(as_text("a;=1+1;\t-2"), "a;'=1+1;' -2");
}
