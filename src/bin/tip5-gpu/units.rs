//! Numbers as people read them.

/// A rate with an SI prefix, such as `338.2 M/s`.
pub fn rate(per_second: f64) -> String {
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    // A number that would round up to 1000.0 takes the next prefix.
    let fits = |(scale, _): &(f64, &str)| per_second >= scale * 0.99995;
    let (scale, prefix) = prefixes.into_iter().find(fits).unwrap_or((1.0, ""));
    let number = per_second / scale;
    let decimals = if number < 100.0 { 2 } else { 1 };
    format!("{number:.decimals$} {prefix}/s")
}
