//! A desktop app that embeds the miner, on its demo puzzle: `cargo run --release --example desktop`.
//!
//! eframe is on an older wgpu, so the rig opens a device of its own. `shared_device.rs` shows how
//! an app on the same wgpu lends its device instead.

use eframe::egui;
use egui_plot::{Line, Plot};
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use tip5_gpu::miner::{Event, Rig, Source, Status};
use tip5_gpu::{DeviceChoice, Options, Wait};

const SAMPLE_TIME: Duration = Duration::from_millis(250);
/// Two minutes of them.
const MOST_SAMPLES: usize = 480;

struct App {
    devices: Vec<(DeviceChoice, String)>,
    chosen: usize,
    intensity: u8,
    mining: Option<(Rig, Receiver<Event>)>,
    status: Status,
    /// Seconds of mining, and guesses a second.
    samples: VecDeque<[f64; 2]>,
    news: String,
}

impl App {
    fn new() -> Self {
        let listed = tip5_gpu::devices(&Options::new()).wait();
        let entries = listed.iter().filter_map(|device| {
            let name = format!("{} ({})", device.name, device.backend?);
            Some((DeviceChoice::Index(device.index?), name))
        });
        Self {
            devices: entries.chain([(DeviceChoice::Cpu, "CPU".into())]).collect(),
            // The CPU comes last, and is faster than a software adapter.
            chosen: (listed.iter().position(|it| it.is_gpu())).unwrap_or(listed.len()),
            intensity: 80,
            mining: None,
            status: Status::default(),
            samples: VecDeque::new(),
            news: "This is a demo: its blocks pay nothing.".into(),
        }
    }

    /// Returns at once. The rig opens and tests the device on its own thread.
    fn start(&mut self) {
        let (sender, events) = channel();
        let started = Rig::builder(Source::demo())
            .device(Options::new().device(self.devices[self.chosen].0))
            .intensity(self.intensity)
            .start(move |event| _ = sender.send(event));
        self.samples.clear();
        self.news = match started {
            Ok(rig) => {
                self.mining = Some((rig, events));
                "Testing the device…".into()
            }
            Err(error) => error.to_string(),
        };
    }

    fn follow_rig(&mut self) {
        let Some((rig, events)) = &self.mining else {
            return;
        };
        self.status = rig.status();
        let now = self.status.mining_seconds;
        let last = self.samples.back().map_or(0.0, |[time, _]| *time);
        if now >= last + SAMPLE_TIME.as_secs_f64() {
            if self.samples.len() == MOST_SAMPLES {
                self.samples.pop_front();
            }
            self.samples.push_back([now, self.status.rates.last_10s]);
        }
        let mut has_stopped = false;
        for event in events.try_iter() {
            self.news = match event {
                Event::DeviceReady { kernel, .. } => format!("Mining with kernel {kernel}."),
                Event::DeviceFault { error, .. } => format!("The device failed: {error}"),
                Event::Found { hash, .. } => format!("Found a demo block: {hash:.24}…"),
                Event::Stopped => {
                    has_stopped = true;
                    (rig.join()).map_or_else(|error| error.to_string(), |()| "Stopped.".into())
                }
                _ => continue,
            };
        }
        self.mining.take_if(|_| has_stopped);
    }

    fn controls(&mut self, ui: &mut egui::Ui) {
        ui.add_enabled_ui(self.mining.is_none(), |ui| {
            let (picker, count) = (egui::ComboBox::from_id_salt("device"), self.devices.len());
            picker.show_index(ui, &mut self.chosen, count, |index| &self.devices[index].1);
        });
        match &self.mining {
            Some((rig, _)) if ui.button("Stop").clicked() => rig.stop(),
            None if ui.button("Start").clicked() => self.start(),
            _ => {}
        }
        let slider = egui::Slider::new(&mut self.intensity, 1..=100).suffix("%");
        if ui.add(slider.text("Intensity")).changed()
            && let Some((rig, _)) = &self.mining
        {
            rig.set_intensity(self.intensity);
        }
    }

    fn plot(&self, ui: &mut egui::Ui) {
        let rate = self.status.rates.last_10s;
        let (scale, unit) = if rate < 1e6 { (1e3, "k") } else { (1e6, "M") };
        let (shown, found) = (rate / scale, self.status.blocks.found);
        ui.heading(format!("{shown:.1} {unit} guesses a second, {found} found"));
        ui.label(&self.news);
        let points = self
            .samples
            .iter()
            .map(|&[time, rate]| [time, rate / scale]);
        let line = Line::new("rate", points.collect::<Vec<_>>()).width(2.0_f32);
        let start = self.samples.front().map_or(0.0, |[time, _]| *time);
        (Plot::new("rate").include_x(start).include_x(start + 10.0))
            .include_y(0.0)
            .include_y(1.0)
            .x_axis_label("seconds")
            .y_axis_label(format!("{unit} guesses a second, over 10 s"))
            .show(ui, |plot| plot.line(line));
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.follow_rig();
        egui::CentralPanel::default().show(ui, |ui| {
            ui.horizontal(|ui| self.controls(ui));
            ui.separator();
            self.plot(ui);
        });
        if self.mining.is_some() {
            ui.ctx().request_repaint_after(SAMPLE_TIME);
        }
    }
}

/// A driver may crash if the process ends while the rig's threads still use it.
impl Drop for App {
    fn drop(&mut self) {
        if let Some((rig, _)) = &self.mining {
            rig.stop();
            _ = rig.join();
        }
    }
}

fn main() -> eframe::Result {
    let options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([720.0, 420.0]),
        ..Default::default()
    };
    let app = App::new();
    eframe::run_native("tip5-gpu", options, Box::new(|_| Ok(Box::new(app))))
}
