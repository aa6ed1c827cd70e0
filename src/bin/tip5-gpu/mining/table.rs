//! The rows of the live table, which `mine` redraws under its log on a terminal: one for each
//! device, then the outlook, the blocks and the verdict.

use super::figures;
use super::words::{duration, pay, plain, short_name, si, tally, windows};
use console::style;
use tip5_gpu::miner::{Status, Verdict, VerdictLevel};

/// The most reasons that are shown. The log has them all.
const MAX_REASONS: usize = 5;

/// Returns the table's rows, which fit 80 columns but for each device's kernel. With `takes_keys`,
/// the last row names the keys.
pub fn rows(status: &Status, demo: bool, takes_keys: bool) -> Vec<String> {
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
    for device in &status.devices {
        let [short, minute, long] = windows(&device.rates).map(si);
        let name = short_name(&plain(&device.name));
        let faults = device.faults.to_string();
        let state = format!("{:?}", device.state).to_lowercase();
        let heat = reading(device.reading.celsius);
        let power = reading(device.reading.watts);
        let label = &device.label;
        let kernel = &device.kernel;
        let cells = [
            label, &name, &state, &short, &minute, &long, &faults, &heat, &power, kernel,
        ];
        rows.push(row(cells.map(String::as_str)));
    }
    if status.devices.len() > 1 {
        let [short, minute, long] = windows(&status.rates).map(si);
        rows.push(row(["all", "", "", &short, &minute, &long, "", "", "", ""]));
    }
    let mut outlook = Vec::new();
    let paid = status.work.as_ref().filter(|_| !demo);
    let composer_reward = status
        .composition
        .as_ref()
        .and_then(|it| it.composer_reward);
    if let Some(work) = paid {
        outlook.push(format!("reward {}", pay(work.reward, composer_reward)));
    }
    if demo {
        outlook.push("demo, no reward".to_owned());
    }
    if let Some(seconds) = status.expected_block_seconds {
        outlook.push(format!("a block every {}", duration(seconds)));
    }
    if let Some(coins) = status.expected_coins_per_day {
        outlook.push(format!("{coins:.3} coins a day"));
    }
    outlook.push(format!("idle {:.0}%", status.idle_share * 100.0));
    rows.push(outlook.join(", "));
    rows.extend(status.composition.as_ref().and_then(figures::composition));
    if paid.is_some() {
        rows.push(figures::proofs(&status.proofs));
    }
    rows.push(figures::shares(status));
    let up = duration(status.uptime_seconds);
    rows.push(format!("blocks: {}; up {up}", tally(&status.blocks, demo)));
    rows.extend(verdict_rows(status.verdict.as_ref()));
    if takes_keys {
        rows.push(
            style("keys: p pauses, r resumes, q quits")
                .dim()
                .to_string(),
        );
    }
    rows
}

fn verdict_rows(verdict: Option<&Verdict>) -> Vec<String> {
    let Some(verdict) = verdict else {
        return vec!["starting".to_owned()];
    };
    let coloured = |level, text: String| match level {
        VerdictLevel::Well => style(text).green().to_string(),
        VerdictLevel::Degraded => style(text).yellow().to_string(),
        _ => style(text).red().to_string(),
    };
    let headline = format!("{}: {}", verdict.level, plain(&verdict.activity));
    let mut rows = vec![coloured(verdict.level, headline)];
    for reason in verdict.reasons.iter().take(MAX_REASONS) {
        rows.push(coloured(reason.level, format!("  {}", plain(&reason.text))));
    }
    if verdict.reasons.len() > MAX_REASONS {
        rows.push(format!(
            "  and {} more",
            verdict.reasons.len() - MAX_REASONS
        ));
    }
    rows
}
