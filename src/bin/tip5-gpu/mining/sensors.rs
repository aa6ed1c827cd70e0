//! Reads the cards' temperature, power and fan speed, from NVML or sysfs.

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tip5_gpu::miner::{Reading, Rig};

const INTERVAL: Duration = Duration::from_secs(1);

/// Gives the rig its cards' readings once a second. That takes a thread of its own, as a sick
/// driver can block a read.
pub fn watch(rig: Arc<Rig>) {
    std::thread::spawn(move || {
        let sensors = Sensors {
            nvml: Nvml::init().ok(),
            sysfs: "/sys/bus/pci/devices".into(),
        };
        loop {
            for (index, device) in rig.status().devices.iter().enumerate() {
                // A device's place on the bus is known only once it has been opened.
                if !device.kernel.is_empty() {
                    let reading = device.pci_bus_id.as_deref().map(|bus| sensors.read(bus));
                    rig.set_device_sensors(index, reading.unwrap_or_default());
                }
            }
            std::thread::sleep(INTERVAL);
        }
    });
}

struct Sensors {
    nvml: Option<Nvml>,
    sysfs: PathBuf,
}

impl Sensors {
    /// Reads the card with this PCI bus id: through NVML if that knows it, and otherwise from
    /// hwmon.
    fn read(&self, bus: &str) -> Reading {
        let folder = self.sysfs.join(bus);
        let found = self
            .read_nvml(bus)
            .or_else(|| read_hwmon(&folder.join("hwmon")));
        let mut reading = found.unwrap_or_default();
        let power_state = std::fs::read_to_string(folder.join("power/runtime_status"));
        reading.is_asleep = power_state.is_ok_and(|it| it.trim() == "suspended");
        reading
    }

    fn read_nvml(&self, bus: &str) -> Option<Reading> {
        let card = self.nvml.as_ref()?.device_by_pci_bus_id(bus).ok()?;
        let mut reading = Reading::default();
        reading.celsius = card.temperature(TemperatureSensor::Gpu).ok().map(f64::from);
        reading.watts = card.power_usage().ok().map(|milli| f64::from(milli) / 1e3);
        reading.fan_percent = card.fan_speed(0).ok().map(f64::from);
        Some(reading)
    }
}

/// Reads Linux's hwmon files for a card. They count millidegrees, microwatts, and the fan's duty
/// cycle up to 255.
fn read_hwmon(parent: &Path) -> Option<Reading> {
    let folder = parent.read_dir().ok()?.next()?.ok()?.path();
    let read = |name: &str, unit: f64| {
        let text = std::fs::read_to_string(folder.join(name)).ok()?;
        Some(text.trim().parse::<i64>().ok()? as f64 / unit)
    };
    let mut reading = Reading::default();
    reading.celsius = read("temp1_input", 1e3).or_else(|| read("temp2_input", 1e3));
    reading.watts = read("power1_average", 1e6).or_else(|| read("power1_input", 1e6));
    reading.fan_percent = read("pwm1", 2.55).map(f64::round);
    Some(reading)
}

#[test]
fn a_card_is_read_from_hwmon_and_may_be_asleep() {
    let sysfs = tempfile::tempdir().unwrap();
    let sensors = Sensors {
        nvml: None,
        sysfs: sysfs.path().into(),
    };
    let write = |name: &str, text: &str| {
        let path = sysfs.path().join("0000:03:00.0").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    write("hwmon/hwmon4/temp1_input", "79000\n");
    write("hwmon/hwmon4/power1_average", "212000000\n");
    write("hwmon/hwmon4/pwm1", "153\n");
    write("power/runtime_status", "active\n");
    let reading = sensors.read("0000:03:00.0");
    let read = [reading.celsius, reading.watts, reading.fan_percent];
    assert_eq!(
        (read, reading.is_asleep),
        ([79.0, 212.0, 60.0].map(Some), false)
    );

    write("hwmon/hwmon4/temp1_input", "");
    write("power/runtime_status", "suspended\n");
    let reading = sensors.read("0000:03:00.0");
    assert_eq!((reading.celsius, reading.is_asleep), (None, true));
}
