//! The handle to a running rig.

use super::crew::Crew;
use super::feed::Feed;
use super::foreman::{Foreman, Message, Supplier};
use super::worker::{Board, Device, Orders};
use super::{DeviceStatus, Event, Source, Status, lock};
use crate::{Error, Hasher, Options, Result};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// Devices mining on their own threads. Dropping it is the same as [`stop`](Self::stop).
///
/// A device that is lost, hangs or computes wrongly is opened again while the others go on. A
/// found block is sent until a node's chain shows what became of it.
///
/// Call [`join`](Self::join) before the process exits: a driver can crash if a thread is still
/// releasing its device then.
pub struct Rig {
    board: Arc<Board>,
    status: Arc<Mutex<Status>>,
    wake: Sender<Message>,
    thread: Mutex<Option<JoinHandle<Result<()>>>>,
}

/// Builds a [`Rig`].
#[must_use]
pub struct RigBuilder {
    source: Source,
    pub(super) devices: Vec<Device>,
    intensity: u8,
    block_limit: Option<u64>,
}

impl RigBuilder {
    /// Adds the device that these options open. With none added, the rig uses the default one.
    pub fn device(mut self, options: Options) -> Self {
        self.devices.push(Device::chosen_by(options));
        self
    }

    /// Adds a hasher that is open already, such as one on an application's own device. After a
    /// fault the same hasher is tried again.
    pub fn hasher(mut self, hasher: Hasher) -> Self {
        self.devices.push(Device::new(move || Ok(hasher.clone())));
        self
    }

    /// See [`Rig::set_intensity`]. The default is 100.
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
    /// ask for a repaint.
    pub fn start(mut self, mut on_event: impl FnMut(Event) + Send + 'static) -> Result<Rig> {
        if self.devices.is_empty() {
            self = self.device(Options::default());
        }
        let (wake, messages) = mpsc::channel();
        let (from_nodes, from_workers) = (wake.clone(), wake.clone());
        let supplier = match self.source.0 {
            Some(nodes) => {
                let report = move |report| drop(from_nodes.send(Message::Node(report)));
                Supplier::Nodes(Box::new(Feed::start(nodes, report)?))
            }
            None => Supplier::demo(),
        };
        let board = Arc::new(Board::new(Orders {
            job: None,
            paused: false,
            resting: vec![false; self.devices.len()],
            intensity: self.intensity,
            stopping: false,
        }));
        let status = Arc::new(Mutex::new(Status {
            intensity: self.intensity,
            devices: vec![DeviceStatus::default(); self.devices.len()],
            ..Status::default()
        }));
        let send = move |memo| drop(from_workers.send(Message::Worker(memo)));
        let foreman = Foreman {
            supplier,
            crew: Crew::new(self.devices, Arc::clone(&board), send),
            board: Arc::clone(&board),
            published: Arc::clone(&status),
            block_limit: self.block_limit,
        };
        let thread = super::spawn("tip5 rig", move || {
            let result = foreman.run(&messages, &mut on_event);
            on_event(Event::Stopped);
            result
        })?;
        Ok(Rig {
            board,
            status,
            wake,
            thread: Mutex::new(Some(thread)),
        })
    }
}

impl Rig {
    /// Starts to describe a rig that mines what `source` gives.
    pub fn builder(source: Source) -> RigBuilder {
        RigBuilder {
            source,
            devices: Vec::new(),
            intensity: 100,
            block_limit: None,
        }
    }

    /// Its state now.
    pub fn status(&self) -> Status {
        lock(&self.status).clone()
    }

    /// Idles every device after its present batch. Found blocks are still sent.
    pub fn pause(&self) {
        self.order(|orders| orders.paused = true);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) {
        self.order(|orders| orders.paused = false);
    }

    /// Pauses or resumes one device, apart from the rig. A number that it lacks does nothing.
    pub fn set_device_paused(&self, device: usize, paused: bool) {
        self.order(|orders| {
            if let Some(resting) = orders.resting.get_mut(device) {
                *resting = paused;
            }
        });
    }

    /// Works for this percentage of the time, clamped to 1–100. Below 100, each batch is shorter
    /// than a frame and is followed by a rest, so that a desktop stays smooth.
    pub fn set_intensity(&self, percent: u8) {
        self.order(|orders| orders.intensity = percent.clamp(1, 100));
    }

    /// Ends mining. [`Event::Stopped`] follows in about a second at most, or later if a found
    /// block is still being sent.
    pub fn stop(&self) {
        self.order(|orders| orders.stopping = true);
    }

    /// Waits until it has stopped. The first call fails if the rig stopped itself, because no
    /// device would open or no node was set up to give it work.
    pub fn join(&self) -> Result<()> {
        join(&self.thread)
    }

    fn order(&self, change: impl FnOnce(&mut Orders)) {
        self.board.post(change);
        // After the rig has stopped, nobody listens.
        let _ = self.wake.send(Message::Wake);
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
    }
}

pub(super) fn join(thread: &Mutex<Option<JoinHandle<Result<()>>>>) -> Result<()> {
    let panicked = |_| Err(Error::Unavailable("the miner's thread panicked".to_owned()));
    let mut thread = lock(thread);
    (thread.take()).map_or(Ok(()), |thread| thread.join().unwrap_or_else(panicked))
}
