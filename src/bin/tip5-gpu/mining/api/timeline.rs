//! `/history`: the last day's rates, and the newest found blocks.

use crate::mining::blocks;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use tip5_gpu::miner::FoundBlock;

const INTERVAL: Duration = Duration::from_secs(5);
const SAMPLES_A_DAY: usize = 86_400 / INTERVAL.as_secs() as usize;
const MAX_POINTS: usize = 360;
const MAX_BLOCKS: usize = 10;

/// Seconds since 1970, the rate, and the rate by shares.
type Sample = (u64, f64, Option<f64>);

/// The reply is made on a thread of its own, so that no request waits for the disk.
pub struct Timeline(Arc<Mutex<String>>);

impl Timeline {
    pub fn start(
        rates: impl Fn() -> (f64, Option<f64>) + Send + 'static,
        state_dir: Option<PathBuf>,
    ) -> Self {
        let reply = Arc::new(Mutex::new(render(&[], &[]).to_string()));
        let shared = Arc::clone(&reply);
        std::thread::spawn(move || {
            let (mut samples, mut found, mut read) = (VecDeque::new(), Vec::new(), None);
            loop {
                // Every change of a record is a rename in its folder.
                let changed = (state_dir.as_ref())
                    .and_then(|it| it.join("blocks").metadata().ok()?.modified().ok());
                if let Some(folder) = state_dir.as_ref().filter(|_| changed != read) {
                    (found, read) = (FoundBlock::all(folder).unwrap_or_default(), changed);
                }
                let json = render(samples.make_contiguous(), &found).to_string();
                *shared.lock().expect("nothing panics under it") = json;
                std::thread::sleep(INTERVAL);
                let (time, (rate, measured)) = (SystemTime::UNIX_EPOCH.elapsed(), rates());
                samples.push_back((time.unwrap_or_default().as_secs(), rate, measured));
                samples.drain(..samples.len().saturating_sub(SAMPLES_A_DAY));
            }
        });
        Self(reply)
    }

    pub fn json(&self) -> String {
        self.0.lock().expect("nothing panics under it").clone()
    }
}

fn render(samples: &[Sample], found: &[FoundBlock]) -> Value {
    let point = |samples: &[Sample]| {
        let count = samples.len() as f64;
        let rate: f64 = samples.iter().map(|it| it.1).sum();
        let measured: Option<f64> = samples.iter().map(|it| it.2).sum();
        let time = samples[samples.len() - 1].0;
        json!({"time": time, "rate": rate / count, "measured_rate": measured.map(|it| it / count)})
    };
    let points = samples.chunks(samples.len().div_ceil(MAX_POINTS).max(1));
    json!({
        "rates": Vec::from_iter(points.map(point)),
        "blocks": Vec::from_iter(found.iter().rev().take(MAX_BLOCKS).map(blocks::object)),
        "earned": blocks::earnings(found),
    })
}

#[test]
fn a_day_of_samples_becomes_a_chart_of_their_means() {
    let samples = Vec::from_iter((0..SAMPLES_A_DAY as u64).map(|it| (it, (it % 2) as f64, None)));
    let reply = render(&samples, &[]);
    let points = reply["rates"].as_array().unwrap();
    assert_eq!(points.len(), MAX_POINTS);
    let last = json!({"time": SAMPLES_A_DAY - 1, "rate": 0.5, "measured_rate": null});
    assert_eq!(points[MAX_POINTS - 1], last);
}
