//! What a person sees while a proof is made.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::ops::ControlFlow;
use tip5_prover::Progress;

const STEPS: u64 = 1000;

/// It shows on a terminal only, and clears itself when it is dropped.
pub fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {percent:>3}% {msg}")
        .expect("the template is valid");
    ProgressBar::new(STEPS)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// It never cancels.
pub fn show(bar: &ProgressBar, progress: Progress) -> ControlFlow<()> {
    bar.set_position((progress.fraction * STEPS as f64) as u64);
    bar.set_message(progress.activity.to_string());
    ControlFlow::Continue(())
}
