//! What a person sees while a proof is made.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::ops::ControlFlow;
use tip5_prover::{Activity, Progress};

const STEPS: u64 = 1000;

/// Returns a progress bar, which is drawn only on a terminal and clears itself when it is dropped.
pub fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {percent:>3}% {msg}")
        .expect("the template is valid");
    ProgressBar::new(STEPS)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Updates the bar. It always returns `Continue`, so it can be a progress callback that never
/// cancels.
pub fn show(bar: &ProgressBar, progress: Progress) -> ControlFlow<()> {
    bar.set_position((progress.fraction * STEPS as f64) as u64);
    bar.set_message(progress.activity.to_string());
    ControlFlow::Continue(())
}

/// Says what was proved and where, such as `2^19 rows on the GPU`, from a proof's last progress
/// report.
pub fn summary(last: Option<Progress>) -> String {
    let log2_height = last.and_then(|it| it.log2_height).unwrap_or_default();
    let is_on_cpu = last.is_some_and(|it| it.activity == Activity::Cpu);
    let place = if is_on_cpu { "CPU" } else { "GPU" };
    format!("2^{log2_height} rows on the {place}")
}
