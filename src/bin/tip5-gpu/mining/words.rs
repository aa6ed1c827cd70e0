//! How times, figures and outside text are written for people.

use std::time::{Duration, SystemTime};
use tip5_gpu::miner::{Blocks, Fate, Rates};

/// The last millisecond that RFC 3339 can write.
const END_OF_TIME: u64 = 253_402_300_799_999;

/// Rows of a name and a value, which are shown at the start.
pub type SummaryRows = Vec<(&'static str, String)>;

/// The present time in RFC 3339.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// A time in RFC 3339, from milliseconds since 1970.
pub fn time(milliseconds: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds.min(END_OF_TIME));
    humantime::format_rfc3339_seconds(time).to_string()
}

/// The day in UTC, such as `2026-12-31`, of a time in milliseconds since 1970.
pub fn date(milliseconds: u64) -> String {
    time(milliseconds)[.."YYYY-MM-DD".len()].to_owned()
}

/// Replaces each control character by a space, so that text from a driver, a node or a rig cannot
/// command a terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The host's name, cut to the 64 characters that a rig's name may have.
pub fn host_name() -> String {
    let name = gethostname::gethostname()
        .to_string_lossy()
        .replace(char::is_control, "");
    match name.is_empty() {
        true => "rig".to_owned(),
        false => name.chars().take(64).collect(),
    }
}

pub fn fate(fate: Option<Fate>) -> String {
    fate.map_or("pending".to_owned(), |fate| {
        format!("{fate:?}").to_lowercase()
    })
}

/// What a block pays, with the composer's part if that is ours.
pub fn pay(reward: f64, composer_reward: Option<f64>) -> String {
    match composer_reward {
        Some(more) => format!("{reward:.4} coins and {more:.4} for composing"),
        None => format!("{reward:.4} coins"),
    }
}

/// Counts the found blocks by their fate. A demo's blocks have no fate, so for a demo it gives only
/// the number found.
pub fn tally(blocks: &Blocks, demo: bool) -> String {
    if demo {
        return format!("{} found", blocks.found);
    }
    format!(
        "{} found, {} accepted, {} rejected, {} stale, {} orphaned",
        blocks.found, blocks.accepted, blocks.rejected, blocks.stale, blocks.orphaned
    )
}

/// A rate's digits and prefix alone, such as `412.3M`.
pub fn si(value: f64) -> String {
    crate::units::rate(value).replace([' ', '/', 's'], "")
}

/// A time such as `11.6 days`, in the largest unit of which it has at least two.
pub fn duration(seconds: f64) -> String {
    let units = [
        (31_557_600.0, "years"),
        (86_400.0, "days"),
        (3600.0, "h"),
        (60.0, "min"),
    ];
    let unit = units.into_iter().find(|(size, _)| seconds >= 2.0 * size);
    let (size, name) = unit.unwrap_or((1.0, "s"));
    format!("{:.1} {name}", seconds / size)
}

/// The rates over the last 10 s, 60 s and 15 min.
pub fn windows(rates: &Rates) -> [f64; 3] {
    [rates.last_10s, rates.last_60s, rates.last_15m]
}

/// A card's name without the words that every card of its maker has.
pub fn short_name(name: &str) -> String {
    let name = name.split(" (").next().unwrap_or(name);
    let is_telling =
        |word: &&str| !["NVIDIA", "GeForce", "AMD", "Radeon", "Intel(R)"].contains(word);
    Vec::from_iter(name.split(' ').filter(is_telling)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_tells_cards_apart() {
        let names = [
            "NVIDIA GeForce RTX 4070 Ti SUPER",
            "AMD Radeon RX 7900 XTX (RADV NAVI31)",
        ];
        assert_eq!(names.map(short_name), ["RTX 4070 Ti SUPER", "RX 7900 XTX"]);
    }

    #[test]
    fn figures_take_a_fitting_unit() {
        assert_eq!([6000.0, 412_345_678.0].map(si), ["6.00k", "412.3M"]);
        assert_eq!([999_700.0, 999_970.0].map(si), ["999.7k", "1.00M"]);
        let shown = [1.23, 119.0, 7200.0, 1e6].map(duration);
        assert_eq!(shown, ["1.2 s", "119.0 s", "2.0 h", "11.6 days"]);
    }
}
