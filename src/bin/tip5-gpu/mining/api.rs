//! `--api`: a rig's status for dashboards and fleet tools. It changes nothing.

use super::http::{refuse, reply, serve};
use super::sensors::{DeviceReport, Monitor, Report};
use hyper::{Method, StatusCode};
use std::net::SocketAddr;
use std::sync::Arc;
use tip5_gpu::miner::DeviceState;

const CONNECTIONS: usize = 64;

pub fn start(address: SocketAddr, monitor: Arc<Monitor>) -> anyhow::Result<SocketAddr> {
    serve(address, CONNECTIONS, move |request, _| {
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return refuse(StatusCode::METHOD_NOT_ALLOWED);
        }
        let report = monitor.report();
        match request.uri().path() {
            "/status" => {
                let json = serde_json::to_string(&report).expect("a report is plain data");
                reply(StatusCode::OK, "application/json", json)
            }
            "/metrics" => reply(
                StatusCode::OK,
                "text/plain; version=0.0.4",
                metrics(&report),
            ),
            "/healthz" => match &report.status.trouble {
                Some(cause) => reply(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "text/plain",
                    format!("{cause}\n"),
                ),
                None => reply(StatusCode::OK, "text/plain", "ok\n".to_owned()),
            },
            _ => refuse(StatusCode::NOT_FOUND),
        }
    })
}

type Samples = Vec<(String, Option<f64>)>;

fn metrics(report: &Report) -> String {
    let (status, work) = (&report.status, report.status.work.as_ref());
    let one = |value| vec![(String::new(), value)];
    let each = |labels: &str, value: &dyn Fn(&DeviceReport) -> Option<f64>| -> Samples {
        let sample = |(index, device): (usize, &DeviceReport)| {
            let name = super::journal::plain(&device.status.name);
            let name = name.replace('\\', "\\\\").replace('"', "\\\"");
            (
                format!("{{device=\"{index}\",name=\"{name}\"{labels}}}"),
                value(device),
            )
        };
        report.devices.iter().enumerate().map(sample).collect()
    };
    let window = |(index, window)| {
        let rate = |device: &DeviceReport| Some(super::table::windows(&device.status.rates)[index]);
        each(&format!(",window=\"{window}\""), &rate)
    };
    let rates = ["10s", "60s", "15m"]
        .into_iter()
        .enumerate()
        .flat_map(window)
        .collect();
    let fates = [
        ("pending", status.blocks.pending),
        ("accepted", status.blocks.accepted),
        ("rejected", status.blocks.rejected),
        ("stale", status.blocks.stale),
        ("orphaned", status.blocks.orphaned),
    ];
    let fates = fates.map(|(fate, count)| (format!("{{fate=\"{fate}\"}}"), Some(count as f64)));
    let mining = |it: &DeviceReport| Some(u8::from(it.status.state == DeviceState::Mining).into());
    #[rustfmt::skip]
    let families: [(&str, &str, Samples); 14] = [
        ("healthy", "1 unless it is earning nothing", one(Some(u8::from(status.trouble.is_none()).into()))),
        ("guesses_per_second", "Rate over a window", rates),
        ("device_mining", "1 while a device searches", each("", &mining)),
        ("device_faults_total", "Faults", each("", &|it| Some(it.status.faults as f64))),
        ("device_celsius", "Temperature", each("", &|it| it.reading.celsius)),
        ("device_watts", "Power", each("", &|it| it.reading.watts)),
        ("blocks_found_total", "Blocks found", one(Some(status.blocks.found as f64))),
        ("blocks", "Found blocks by their present fate", fates.into()),
        ("height", "Height being mined", one(work.map(|work| work.height as f64))),
        ("difficulty", "Guesses that a block takes", one(work.map(|work| work.difficulty))),
        ("reward_coins", "Reward of the block", one(work.map(|work| work.reward))),
        ("expected_coins_per_day", "Mean income", one(status.expected_coins_per_day)),
        ("idle_ratio", "Share of time spent waiting", one(Some(status.idle_share))),
        ("uptime_seconds", "Time since the start", one(Some(status.uptime_seconds))),
    ];
    let mut text = String::new();
    for (name, help, samples) in families {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        text += &format!("# HELP tip5_{name} {help}\n# TYPE tip5_{name} {kind}\n");
        for (labels, value) in samples {
            text.extend(value.map(|value| format!("tip5_{name}{labels} {value}\n")));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use tip5_gpu::miner::DeviceStatus;

    #[test]
    fn a_device_name_stays_inside_its_label() {
        let mut status = DeviceStatus::default();
        status.name = "a\"} 9\nb\\".to_owned();
        let reading = Default::default();
        let report = Report {
            status: Default::default(),
            devices: vec![DeviceReport { status, reading }],
        };
        let line = r#"tip5_device_faults_total{device="0",name="a\"} 9 b\\"} 0"#;
        assert!(metrics(&report).lines().any(|it| it == line));
    }
}
