//! A *rig* mines on one machine's devices. This file has its public handle and its builder.
//!
//! Each device has a thread, its *worker*, which searches the present job. The supervisor starts
//! the workers, and replaces those that fail. The consumer joins all this to the coordinator's
//! loop.

mod consumer;
mod controls;
mod device;
mod heartbeat;
mod job_search;
mod meter;
mod share_counter;
mod supervisor;
#[cfg(test)]
mod tests;
mod thermostat;
mod worker;

use super::coordinator::{Coordinator, Message, Platform, Running};
use super::shares::{Reporter, check_name};
use super::{Address, Event, History, Reading, Source, Status, lock};
use crate::{DeviceInfo, Error, Hasher, Options, Result};
use consumer::RigConsumer;
use controls::{Controls, SharedControls};
use device::{ChosenDevice, RigDevice};
use share_counter::ShareCounter;
use std::sync::{Arc, Mutex};
use supervisor::DeviceSupervisor;

/// Devices that mine on threads of their own. Dropping the rig calls [`stop`](Self::stop).
///
/// A device that is lost, hangs or computes wrongly is opened again while the others go on. A
/// found block is sent until a node's chain shows what became of it.
///
/// Methods that take a `device` count from 0, in the order in which the devices were added to the
/// [`RigBuilder`].
///
/// Call [`join`](Self::join) before the process exits: a driver can crash if a thread is still
/// releasing its device then.
pub struct Rig {
    controls: Arc<SharedControls>,
    status: Arc<Mutex<Status>>,
    thread: Running,
}

/// Builds a [`Rig`].
#[must_use]
pub struct RigBuilder {
    source: Source,
    devices: Vec<Arc<dyn RigDevice>>,
    name: Option<String>,
    intensity: u8,
    block_limit: Option<u64>,
}

impl RigBuilder {
    /// Adds the device that these options open. With none added, the rig uses the default one.
    pub fn device(self, options: Options) -> Self {
        self.add(ChosenDevice::new(options, None))
    }

    /// Adds one of the devices that [`devices`](crate::devices) lists for these options. If the
    /// device drops off the bus before it first opens, the rig waits for it, and takes no other in
    /// its place.
    pub fn listed_device(self, options: Options, device: DeviceInfo) -> Self {
        self.add(ChosenDevice::new(options, Some(device)))
    }

    /// Names the rig. Its relays list it by this name, and the [record](super::FoundBlock) of each
    /// block that it finds holds the name too. A name has 1 to 64 characters and no control
    /// character, or else [`start`](Self::start) fails.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Adds a hasher that is open already, such as one on an application's own device. After a
    /// fault the same hasher is tried again.
    pub fn hasher(self, hasher: Hasher) -> Self {
        self.add(hasher)
    }

    fn add(mut self, device: impl RigDevice + 'static) -> Self {
        self.devices.push(Arc::new(device));
        self
    }

    /// Sets the percentage of the time that each device works, as [`Rig::set_intensity`] does. The
    /// default is 100.
    pub fn intensity(mut self, percent: u8) -> Self {
        self.intensity = percent.clamp(1, 100);
        self
    }

    /// Stops the rig when this many blocks are accepted or, in a demo, found.
    pub fn blocks(mut self, count: u64) -> Self {
        self.block_limit = Some(count);
        self
    }

    /// Starts the rig, and returns before any device or node is ready.
    ///
    /// `on_event` runs on the rig's thread. It must not block: hand the event to a channel, or
    /// ask for a repaint. If it panics, the rig stops with no further event, and `join` fails.
    pub fn start(mut self, on_event: impl FnMut(Event) + Send + 'static) -> Result<Rig> {
        if self.devices.is_empty() {
            self = self.device(Options::default());
        }
        let name = self.name.clone().unwrap_or_else(|| "unnamed".to_owned());
        check_name(&name).map_err(Error::invalid)?;
        let platform = Platform::system();
        let reporter = Arc::new(Reporter::new(name.clone(), platform.runtime.random()));
        let shares = ShareCounter::new(Arc::clone(&reporter));
        let controls = Controls::new(vec![self.intensity; self.devices.len()]);
        let controls = Arc::new(SharedControls::new(controls));
        let status = Arc::new(Mutex::new(Status {
            name,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            intensity: self.intensity,
            trouble: Some("starting".to_owned()),
            ..Status::default()
        }));
        let timers = match &self.source.0 {
            Some(nodes) => nodes.timers,
            None => Default::default(),
        };
        let coordinator = match self.source.0 {
            Some(nodes) => Coordinator::for_nodes(platform, nodes, None, Some(reporter))?,
            None => Coordinator::for_demo(platform, Arc::clone(&status))?,
        };
        let supervisor = DeviceSupervisor::new(
            self.devices,
            self.name,
            Arc::clone(&controls),
            coordinator.post(),
        );
        lock(&status).devices = supervisor.unopened();
        let consumer = RigConsumer::new(
            supervisor,
            shares,
            Arc::clone(&controls),
            Arc::clone(&status),
            self.block_limit,
            timers,
        );
        Ok(Rig {
            controls,
            status,
            thread: coordinator.spawn("tip5 rig", consumer, on_event)?,
        })
    }
}

impl Rig {
    /// Returns a builder for a rig that mines the work from `source`.
    pub fn builder(source: Source) -> RigBuilder {
        RigBuilder {
            source,
            devices: Vec::new(),
            name: None,
            intensity: 100,
            block_limit: None,
        }
    }

    /// Returns a snapshot of the rig's state, rates and counts.
    pub fn status(&self) -> Status {
        lock(&self.status).clone()
    }

    /// Returns the rig's rate over the last day, and this run's blocks.
    pub fn history(&self) -> History {
        self.thread.history()
    }

    /// Idles every device after its present batch. Found blocks are still sent.
    pub fn pause(&self) {
        self.control(|controls| controls.paused = true);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) {
        self.control(|controls| controls.paused = false);
    }

    /// Pauses or resumes one device. This is separate from [`pause`](Self::pause): a device mines
    /// only if neither it nor the rig is paused. Does nothing if there is no such device.
    pub fn set_device_paused(&self, device: usize, paused: bool) {
        self.control(|controls| {
            if let Some(resting) = controls.resting.get_mut(device) {
                *resting = paused;
            }
        });
    }

    /// Has every device work for this percentage of the time, clamped to 1–100. Below 100, each
    /// batch is shorter than a display's frame and is followed by a rest, so that a desktop stays
    /// smooth.
    pub fn set_intensity(&self, percent: u8) {
        self.control(|controls| controls.intensities.fill(percent.clamp(1, 100)));
    }

    /// As [`set_intensity`](Self::set_intensity), for one device. Does nothing if there is no such
    /// device.
    pub fn set_device_intensity(&self, device: usize, percent: u8) {
        self.control(|controls| {
            if let Some(intensity) = controls.intensities.get_mut(device) {
                *intensity = percent.clamp(1, 100);
            }
        });
    }

    /// As [`set_device_sensors`](Self::set_device_sensors), with only a temperature and a power.
    #[deprecated(since = "0.1.1", note = "use `set_device_sensors`")]
    pub fn set_device_reading(&self, device: usize, celsius: Option<f64>, watts: Option<f64>) {
        let reading = Reading {
            celsius,
            watts,
            ..Reading::default()
        };
        self.set_device_sensors(device, reading);
    }

    /// Tells the rig what a device's sensors read, as the rig reads no sensor itself. The reading
    /// is shown in the status, reported to relays, and compared with the device's temperature
    /// limit. Does nothing if there is no such device.
    pub fn set_device_sensors(&self, device: usize, reading: Reading) {
        if let Some(thermostat) = lock(&self.controls.current).thermostats.get_mut(device) {
            thermostat.reading = Some(reading);
        }
    }

    /// Pauses a device whenever its [sensors](Self::set_device_sensors) reach this temperature,
    /// until it is 10 °C below that. Does nothing if there is no such device.
    pub fn set_device_temperature_limit(&self, device: usize, celsius: f64) {
        if let Some(thermostat) = lock(&self.controls.current).thermostats.get_mut(device) {
            thermostat.limit = Some(celsius);
        }
    }

    /// Replaces the [addresses](super::Nodes::addresses) that the rig's blocks pay. The change
    /// takes effect with the next proposal from each source. On an error the old addresses stay.
    pub fn set_addresses(&self, addresses: impl IntoIterator<Item = Address>) -> Result<()> {
        self.thread.set_addresses(addresses.into_iter().collect())
    }

    /// Replaces the [tokens](super::Nodes::tokens) that the rig offers to relays.
    pub fn set_tokens(&self, tokens: impl IntoIterator<Item = String>) {
        self.thread.set_tokens(tokens.into_iter().collect());
    }

    /// Ends mining. [`Event::Stopped`] follows when each device has been released or has hung,
    /// which is normally within a second, and no found block is still being sent.
    pub fn stop(&self) {
        self.control(|controls| controls.stopping = true);
    }

    /// Waits until the rig has stopped. The first call returns an error if the rig stopped itself,
    /// because no device would open or no node was set up to give it work.
    pub fn join(&self) -> Result<()> {
        self.thread.join()
    }

    fn control(&self, change: impl FnOnce(&mut Controls)) {
        self.controls.change(change);
        self.thread.post.send(Message::Wake);
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
    }
}
