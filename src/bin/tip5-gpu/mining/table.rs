//! The live table, and how figures are written for people.

use super::journal::{plain, tally};
use super::sensors::Report;
use console::style;
use tip5_gpu::miner::Rates;

/// A rate's digits and prefix alone, such as `412.3M`.
pub fn si(value: f64) -> String {
    crate::units::rate(value).replace([' ', '/', 's'], "")
}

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

/// The rows, which fit 80 columns but for each device's kernel.
pub fn rows(report: &Report, demo: bool) -> Vec<String> {
    let row = |cells: [&str; 10]| {
        let [
            label,
            name,
            state,
            short,
            minute,
            long,
            faults,
            heat,
            power,
            kernel,
        ] = cells;
        format!(
            "{label:>3} {name:20.20} {state:8} {short:>6} {minute:>6} {long:>6} {faults:>6} \
             {heat:>3} {power:>4}  {kernel}"
        )
    };
    let titles = [
        "", "device", "state", "10 s", "60 s", "15 min", "faults", "°C", "W", "kernel",
    ];
    let mut rows = vec![String::new(), style(row(titles)).bold().to_string()];
    let reading = |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{value:.0}"));
    for device in &report.devices {
        let (status, sensors) = (&device.status, &device.reading);
        let [short, minute, long] = windows(&status.rates).map(si);
        let (name, faults) = (short_name(&plain(&status.name)), status.faults.to_string());
        let state = format!("{:?}", status.state).to_lowercase();
        let (heat, power) = (reading(sensors.celsius), reading(sensors.watts));
        let (label, kernel) = (&device.label, &status.kernel);
        let cells = [
            label, &name, &state, &short, &minute, &long, &faults, &heat, &power, kernel,
        ];
        rows.push(row(cells.map(String::as_str)));
    }
    let status = &report.status;
    if report.devices.len() > 1 {
        let [short, minute, long] = windows(&status.rates).map(si);
        rows.push(row(["all", "", "", &short, &minute, &long, "", "", "", ""]));
    }
    let mut outlook = Vec::new();
    let paid = status.work.as_ref().filter(|_| !demo);
    outlook.extend(paid.map(|work| format!("reward {:.4} coins", work.reward)));
    outlook.extend(demo.then(|| "demo, no reward".to_owned()));
    let (seconds, coins) = (status.expected_block_seconds, status.expected_coins_per_day);
    outlook.extend(seconds.map(|seconds| format!("a block every {}", duration(seconds))));
    outlook.extend(coins.map(|coins| format!("{coins:.3} coins a day")));
    outlook.push(format!("idle {:.0}%", status.idle_share * 100.0));
    rows.push(outlook.join(", "));
    rows.extend(paid.map(|_| super::figures::proofs(&status.proofs)));
    rows.push(super::figures::shares(status));
    let up = duration(status.uptime_seconds);
    rows.push(format!("blocks: {}; up {up}", tally(&status.blocks, demo)));
    let waiting = status.waiting.map(|reason| format!("waiting: {reason}"));
    rows.extend(waiting.map(|row| style(row).yellow().to_string()));
    let trouble = status
        .trouble
        .as_deref()
        .filter(|_| status.waiting.is_none());
    rows.extend(trouble.map(|it| style(plain(it)).red().to_string()));
    rows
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
        let shown = [1.23, 119.0, 7200.0, 1e6].map(duration);
        assert_eq!(shown, ["1.2 s", "119.0 s", "2.0 h", "11.6 days"]);
    }
}
