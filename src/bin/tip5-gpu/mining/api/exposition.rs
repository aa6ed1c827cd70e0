//! Collects the samples of one reply to `/metrics`, for the Prometheus library to write out.

use crate::mining::words::plain;
use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

/// A sample's labels, each a name and a value.
pub type Labels = Vec<(&'static str, String)>;

/// The metrics of one reply, in Prometheus's text format once `text` is called.
#[derive(Default)]
pub struct Exposition(Vec<MetricFamily>);

impl Exposition {
    /// Adds the metric `tip5_NAME`, which is a counter if the name ends in `_total`. A sample with
    /// no value, or with one that is not a finite number, is left out.
    pub fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, Option<f64>)>,
    ) {
        let kind = match name.ends_with("_total") {
            true => MetricType::COUNTER,
            false => MetricType::GAUGE,
        };
        let mut family = MetricFamily::default();
        family.set_name(format!("tip5_{name}"));
        family.set_help(help.to_owned());
        family.set_field_type(kind);
        for (labels, value) in samples {
            if let Some(value) = value.filter(|it| it.is_finite()) {
                family.mut_metric().push(sample(kind, labels, value));
            }
        }
        if !family.get_metric().is_empty() {
            self.0.push(family);
        }
    }

    /// As `family`, for a metric that has one sample and no labels.
    pub fn single(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.family(name, help, [(Labels::new(), value.into())]);
    }

    pub fn text(&self) -> String {
        let text = TextEncoder::new().encode_to_string(&self.0);
        text.expect("each family has a name and a sample")
    }
}

fn sample(kind: MetricType, labels: Labels, value: f64) -> Metric {
    let pair = |(name, text): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(plain(&text));
        pair
    };
    let mut metric = Metric::default();
    metric.set_label(labels.into_iter().map(pair).collect());
    if kind == MetricType::COUNTER {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
    }
    metric
}
