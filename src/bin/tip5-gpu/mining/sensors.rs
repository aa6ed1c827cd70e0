//! Temperature, power and fan speed from NVML or sysfs, and the `--max-temp` thermostat.

use super::session::LogLine;
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tip5_gpu::miner::{DeviceStatus, Rig, Status};

/// A hot card resumes when it is this many degrees under the limit.
const COOLING: f64 = 10.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Reading {
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub fan_percent: Option<f64>,
}

/// The rig's status with its devices' readings.
#[derive(Serialize)]
pub struct Report {
    /// Its `devices` are moved to the field below.
    #[serde(flatten, serialize_with = "without_devices")]
    pub status: Status,
    pub name: String,
    pub devices: Vec<DeviceReport>,
}

#[derive(Serialize)]
pub struct DeviceReport {
    #[serde(flatten)]
    pub status: DeviceStatus,
    #[serde(flatten)]
    pub reading: Reading,
    /// What `devices` and the log call it: `#1`, or `cpu`.
    pub label: String,
}

fn without_devices<S: serde::Serializer>(status: &Status, out: S) -> Result<S::Ok, S::Error> {
    let mut value = serde_json::json!(status);
    value.as_object_mut().map(|fields| fields.remove("devices"));
    value.serialize(out)
}

/// A rig and its sensors. They are read on their own thread, as a sick driver can block a read.
pub struct Monitor {
    pub rig: Rig,
    name: String,
    labels: Vec<String>,
    readings: Mutex<Vec<Reading>>,
}

impl Monitor {
    /// `max_temp` is empty, or has a limit for each device.
    pub fn start(
        rig: Rig,
        name: String,
        labels: Vec<String>,
        max_temp: Vec<u8>,
        log: SyncSender<LogLine>,
    ) -> Arc<Self> {
        let readings = Mutex::default();
        let monitor = Arc::new(Self {
            rig,
            name,
            labels,
            readings,
        });
        let shared = Arc::clone(&monitor);
        std::thread::spawn(move || {
            let mut watcher = Watcher::new(
                Nvml::init().ok(),
                "/sys/bus/pci/devices",
                shared.labels.iter().cloned().zip(max_temp).collect(),
            );
            loop {
                let readings = watcher.look(&shared.rig, &shared.rig.status().devices, &log);
                for (device, reading) in readings.iter().enumerate() {
                    (shared.rig).set_device_reading(device, reading.celsius, reading.watts);
                }
                *shared.readings.lock().expect("nothing panics under it") = readings;
                std::thread::sleep(Duration::from_secs(1));
            }
        });
        monitor
    }

    pub fn report(&self) -> Report {
        let mut status = self.rig.status();
        let readings = self.readings.lock().expect("nothing panics under it");
        let readings = (readings.iter().copied()).chain(std::iter::repeat(Reading::default()));
        let devices = (status.devices.drain(..).zip(readings)).zip(self.labels.iter().cloned());
        let devices = devices.map(|((status, reading), label)| DeviceReport {
            status,
            reading,
            label,
        });
        let (devices, name) = (devices.collect(), self.name.clone());
        Report {
            status,
            name,
            devices,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Heat {
    #[default]
    Cool,
    Hot,
    /// It was resumed while it was suspended, and has given no temperature since.
    Waking,
    /// It has no thermometer, and the operator has been told.
    Unknown,
}

struct Watcher {
    nvml: Option<Nvml>,
    sysfs: PathBuf,
    /// Each device's label and highest temperature, or none.
    limits: Vec<(String, u8)>,
    heat: Vec<Heat>,
}

impl Watcher {
    fn new(nvml: Option<Nvml>, sysfs: impl Into<PathBuf>, limits: Vec<(String, u8)>) -> Self {
        Self {
            nvml,
            sysfs: sysfs.into(),
            heat: vec![Heat::Cool; limits.len()],
            limits,
        }
    }

    /// Reads each device, and pauses or resumes it. A hot card whose sensor fails stays paused,
    /// unless it has suspended itself: it then gives no reading until it has work.
    fn look(
        &mut self,
        rig: &Rig,
        devices: &[DeviceStatus],
        log: &SyncSender<LogLine>,
    ) -> Vec<Reading> {
        let read = |device: &DeviceStatus| {
            let bus = device.pci_bus_id.as_deref()?;
            (self.read_nvml(bus)).or_else(|| read_hwmon(&self.sysfs.join(bus).join("hwmon")))
        };
        let readings: Vec<_> = devices
            .iter()
            .map(|it| read(it).unwrap_or_default())
            .collect();
        for (index, (heat, (label, limit))) in self.heat.iter_mut().zip(&self.limits).enumerate() {
            let limit = f64::from(*limit);
            let message;
            (*heat, message) = match (*heat, readings[index].celsius) {
                (Heat::Hot, Some(now)) if now <= limit - COOLING => {
                    (Heat::Cool, format!("resumes at {now:.0} °C"))
                }
                (Heat::Hot, None) if is_suspended(&self.sysfs, &devices[index]) => {
                    (Heat::Waking, "resumes, as it has gone to sleep".to_owned())
                }
                (Heat::Waking, Some(now)) if now < limit => {
                    *heat = Heat::Cool;
                    continue;
                }
                (Heat::Cool | Heat::Unknown | Heat::Waking, Some(now)) if now >= limit => (
                    Heat::Hot,
                    format!("is paused at {now:.0} °C, until it cools"),
                ),
                (Heat::Cool, None) if !devices[index].kernel.is_empty() => {
                    let message = "gives no temperature, so --max-temp cannot protect it";
                    (Heat::Unknown, message.to_owned())
                }
                _ => continue,
            };
            rig.set_device_paused(index, *heat == Heat::Hot);
            let _ = log.try_send(LogLine::Notice(format!("device {label} {message}")));
        }
        readings
    }

    fn read_nvml(&self, bus: &str) -> Option<Reading> {
        let card = self.nvml.as_ref()?.device_by_pci_bus_id(bus).ok()?;
        Some(Reading {
            celsius: card.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
            watts: card.power_usage().ok().map(|milli| f64::from(milli) / 1e3),
            fan_percent: card.fan_speed(0).ok().map(f64::from),
        })
    }
}

fn is_suspended(sysfs: &Path, device: &DeviceStatus) -> bool {
    let read = |bus| std::fs::read_to_string(sysfs.join(bus).join("power/runtime_status")).ok();
    (device.pci_bus_id.as_ref().and_then(read)).is_some_and(|status| status.trim() == "suspended")
}

/// The kernel's hwmon files, which count millidegrees, microwatts, and a duty cycle up to 255.
fn read_hwmon(parent: &Path) -> Option<Reading> {
    let folder = parent.read_dir().ok()?.next()?.ok()?.path();
    let read = |name: &str, unit: f64| {
        let text = std::fs::read_to_string(folder.join(name)).ok()?;
        Some(text.trim().parse::<i64>().ok()? as f64 / unit)
    };
    Some(Reading {
        celsius: read("temp1_input", 1e3).or_else(|| read("temp2_input", 1e3)),
        watts: read("power1_average", 1e6).or_else(|| read("power1_input", 1e6)),
        fan_percent: read("pwm1", 2.55).map(f64::round),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use tip5_gpu::miner::{DeviceState, Source};
    use tip5_gpu::{DeviceChoice, Options};

    #[test]
    fn a_hot_card_pauses_until_it_has_cooled() {
        let sysfs = tempfile::tempdir().unwrap();
        let hwmon = sysfs.path().join("0000:03:00.0/hwmon/hwmon4");
        std::fs::create_dir_all(&hwmon).unwrap();
        std::fs::write(hwmon.join("power1_average"), "212000000\n").unwrap();
        std::fs::write(hwmon.join("pwm1"), "153\n").unwrap();
        let mut card = DeviceStatus::default();
        card.pci_bus_id = Some("0000:03:00.0".to_owned());

        let rig = Rig::builder(Source::demo()).device(Options::new().device(DeviceChoice::Cpu));
        let rig = rig.intensity(1).start(drop).unwrap();
        let (log, notices) = std::sync::mpsc::sync_channel(9);
        let mut watcher = Watcher::new(None, sysfs.path(), vec![("#0".into(), 80)]);
        for (celsius, state, said) in [
            (79, DeviceState::Mining, 0),
            (80, DeviceState::Paused, 1),
            (71, DeviceState::Paused, 0),
            (70, DeviceState::Mining, 1),
        ] {
            std::fs::write(hwmon.join("temp1_input"), format!("{celsius}000\n")).unwrap();
            let reading = watcher.look(&rig, std::slice::from_ref(&card), &log)[0];
            let read = [reading.celsius, reading.watts, reading.fan_percent];
            assert_eq!(read, [celsius.into(), 212.0, 60.0].map(Some));
            assert_eq!(notices.try_iter().count(), said);
            let reached = (0..600).any(|_| {
                std::thread::sleep(Duration::from_millis(100));
                rig.status().devices[0].state == state
            });
            assert!(reached, "{celsius} °C");
        }

        // A hot card with no reading stays paused, but not once it sleeps.
        let power = sysfs.path().join("0000:03:00.0/power");
        std::fs::create_dir(&power).unwrap();
        for (temperature, status, heat) in [
            ("90000", "active", Heat::Hot),
            ("", "active", Heat::Hot),
            ("", "suspended", Heat::Waking),
            ("85000", "active", Heat::Hot),
        ] {
            std::fs::write(hwmon.join("temp1_input"), temperature).unwrap();
            std::fs::write(power.join("runtime_status"), status).unwrap();
            watcher.look(&rig, std::slice::from_ref(&card), &log);
            assert!(watcher.heat[0] == heat, "{temperature} {status}");
        }
    }
}
