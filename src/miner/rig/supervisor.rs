//! The watchdog of a rig's devices. It starts a worker thread for each device, and replaces a
//! worker that fails or hangs.

use super::controls::SharedControls;
use super::device::RigDevice;
use super::heartbeat::Heartbeat;
use super::meter::RateMeter;
use super::worker::{FoundShare, Worker, WorkerReport};
use crate::miner::coordinator::{Find, Message};
use crate::miner::logbook::WorkDone;
use crate::miner::policy::Readiness;
use crate::miner::runtime::{Post, spawn_thread};
use crate::miner::{DeviceState, DeviceStatus, Event, lock};
use crate::{Error, Result};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A longer gap between two calls of `watch` means that the whole process was suspended. The
/// workers were too, so that time does not count toward a hang.
const STANDSTILL: Duration = Duration::from_secs(1);
/// A device that has run this long since its last fault starts its back-off afresh.
const FORGIVEN: Duration = Duration::from_secs(60);
/// A hung thread cannot be killed, and holds its device's memory. So a device with this many hung
/// threads gets no new worker until one of them ends.
const MAX_HUNG: usize = 4;

/// The wait after a run of `faults` faults: 1, 2, 4 … 60 seconds.
fn back_off(faults: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(faults.saturating_sub(1)).min(60))
}

/// A report, with the device and the worker that sent it.
struct WorkerMessage {
    device: usize,
    heartbeat: Arc<Heartbeat>,
    report: WorkerReport,
}

enum WorkerState {
    Opening(Arc<Heartbeat>),
    /// The device has been open since this time.
    Ready(Arc<Heartbeat>, Instant),
    /// There is no worker, and the next starts at `until`.
    Off {
        until: Instant,
    },
}

struct WorkerThread {
    handle: JoinHandle<()>,
    heartbeat: Arc<Heartbeat>,
}

struct SupervisedDevice {
    device: Arc<dyn RigDevice>,
    state: WorkerState,
    /// Its present worker, and earlier ones that have not ended.
    threads: Vec<WorkerThread>,
    faults_in_a_row: u32,
    last_error: Option<String>,
    /// Made when the device is first ready, so `None` means that it has never opened.
    meter: Option<RateMeter>,
    status: DeviceStatus,
}

impl SupervisedDevice {
    fn heartbeat(&self) -> Option<&Arc<Heartbeat>> {
        match &self.state {
            WorkerState::Opening(heartbeat) | WorkerState::Ready(heartbeat, _) => Some(heartbeat),
            WorkerState::Off { .. } => None,
        }
    }

    /// Dismisses the worker after a fault, and sets the time of the next try. Returns the event
    /// that reports this.
    fn fail(&mut self, device: usize, error: String, now: Instant) -> Event {
        if let Some(heartbeat) = self.heartbeat() {
            heartbeat.dismiss();
        }
        if matches!(self.state, WorkerState::Ready(_, since) if now - since > FORGIVEN) {
            self.faults_in_a_row = 0;
        }
        self.faults_in_a_row = self.faults_in_a_row.saturating_add(1);
        self.status.faults += 1;
        self.last_error = Some(error.clone());
        let wait = back_off(self.faults_in_a_row);
        self.state = WorkerState::Off { until: now + wait };
        Event::DeviceFault {
            device,
            error,
            retry_seconds: wait.as_secs(),
        }
    }
}

pub(super) struct DeviceSupervisor {
    devices: Vec<SupervisedDevice>,
    controls: Arc<SharedControls>,
    name: Option<String>,
    /// Found blocks go straight to the coordinator, even from a worker that was given up for hung.
    coordinator: Post<Message>,
    sender: Sender<WorkerMessage>,
    messages: Receiver<WorkerMessage>,
    /// When [`Self::watch`] last ran.
    looked: Instant,
    /// The shares that have come in, for the consumer to take.
    pub(super) shares: Vec<FoundShare>,
    /// The work that is yet to be entered into the logbook.
    pub(super) work_done: WorkDone,
}

impl DeviceSupervisor {
    /// `name` is the rig's name, for the records of its blocks. No device is opened yet.
    pub(super) fn new(
        devices: Vec<Arc<dyn RigDevice>>,
        name: Option<String>,
        controls: Arc<SharedControls>,
        coordinator: Post<Message>,
    ) -> Self {
        let (sender, messages) = mpsc::channel();
        let until = Instant::now();
        let supervised = |(place, device): (usize, Arc<dyn RigDevice>)| SupervisedDevice {
            status: DeviceStatus {
                label: device.label().unwrap_or_else(|| format!("#{place}")),
                ..DeviceStatus::default()
            },
            device,
            state: WorkerState::Off { until },
            threads: Vec::new(),
            faults_in_a_row: 0,
            last_error: None,
            meter: None,
        };
        Self {
            devices: devices.into_iter().enumerate().map(supervised).collect(),
            controls,
            name,
            coordinator,
            sender,
            messages,
            looked: until,
            shares: Vec::new(),
            work_done: WorkDone::default(),
        }
    }

    /// Takes in the workers' reports.
    pub(super) fn listen(&mut self, now: Instant, events: &mut Vec<Event>) {
        while let Ok(message) = self.messages.try_recv() {
            self.hear(message, now, events);
        }
    }

    fn hear(&mut self, message: WorkerMessage, now: Instant, events: &mut Vec<Event>) {
        let device = message.device;
        let supervised = &mut self.devices[device];
        match message.report {
            // A block goes straight to the coordinator, and never comes this way.
            WorkerReport::Found(_) => {}
            _ if message.heartbeat.is_dismissed() => {}
            WorkerReport::Guessed {
                guesses,
                expected_blocks,
            } => {
                if let Some(meter) = &mut supervised.meter {
                    meter.add(guesses);
                }
                self.work_done.guesses += guesses as f64;
                self.work_done.expected_blocks += expected_blocks;
            }
            WorkerReport::Notice(message) => events.push(Event::notice(message)),
            WorkerReport::Share(share) => {
                self.work_done.add_share(share.hash);
                self.shares.push(*share);
            }
            WorkerReport::Failed(error) => events.push(supervised.fail(device, error, now)),
            WorkerReport::Ready {
                name,
                kernel,
                pci_bus_id,
            } => {
                supervised.state = WorkerState::Ready(message.heartbeat, now);
                supervised.meter.get_or_insert_with(|| RateMeter::new(now));
                let status = &mut supervised.status;
                status.name = name.clone();
                status.kernel = kernel.clone();
                status.pci_bus_id = pci_bus_id;
                events.push(Event::DeviceReady {
                    device,
                    name,
                    kernel,
                });
            }
        }
    }

    /// Gives up on workers that hang, and starts a worker for each device whose wait is over.
    pub(super) fn watch(&mut self, now: Instant, events: &mut Vec<Event>) {
        let gap = now - std::mem::replace(&mut self.looked, now);
        for (index, supervised) in self.devices.iter_mut().enumerate() {
            if let Some(heartbeat) = supervised.heartbeat().filter(|_| gap > STANDSTILL) {
                heartbeat.postpone(gap);
            }
            supervised
                .threads
                .retain(|thread| !thread.handle.is_finished());
            if supervised
                .heartbeat()
                .is_some_and(|heartbeat| heartbeat.is_overdue(now))
            {
                events.push(supervised.fail(index, "the device hangs".to_owned(), now));
            }
            let due = matches!(supervised.state, WorkerState::Off { until } if now >= until);
            if !due || supervised.threads.len() >= MAX_HUNG {
                continue;
            }
            let heartbeat = Arc::<Heartbeat>::default();
            let name = self.name.clone();
            let coordinator = self.coordinator.clone();
            let sender = self.sender.clone();
            supervised.state = WorkerState::Opening(Arc::clone(&heartbeat));
            let watched = Arc::clone(&heartbeat);
            let worker = Worker {
                index,
                device: Arc::clone(&supervised.device),
                controls: Arc::clone(&self.controls),
                heartbeat: Arc::clone(&heartbeat),
                // A failed send is ignored, as it only means that the rig has stopped.
                report: move |report| match report {
                    WorkerReport::Found(solution) => {
                        coordinator.send(Message::Found(Box::new(Find {
                            solution: *solution,
                            rig: name.clone(),
                            device: Some(index),
                        })));
                    }
                    report => {
                        let _ = sender.send(WorkerMessage {
                            device: index,
                            heartbeat: Arc::clone(&heartbeat),
                            report,
                        });
                    }
                },
            };
            match spawn_thread("tip5 device", || worker.run()) {
                Ok(handle) => supervised.threads.push(WorkerThread {
                    handle,
                    heartbeat: watched,
                }),
                Err(error) => events.push(supervised.fail(index, error.to_string(), now)),
            }
        }
    }

    /// Fails if every device has been tried and none has ever opened.
    pub(super) fn check(&self) -> Result<()> {
        let cause = |supervised: &SupervisedDevice| {
            supervised
                .last_error
                .clone()
                .filter(|_| supervised.meter.is_none())
        };
        match self.devices.iter().map(cause).collect::<Option<Vec<_>>>() {
            Some(causes) => Err(Error::Unavailable(causes.join("; "))),
            None => Ok(()),
        }
    }

    /// The readiness of the device that is most ready.
    pub(super) fn readiness(&self) -> Readiness {
        let controls = lock(&self.controls.current);
        let of_one = |(index, it): (usize, &SupervisedDevice)| match it.state {
            WorkerState::Ready(..) if controls.is_paused(index) => Readiness::Paused,
            WorkerState::Ready(..) => Readiness::Ready,
            _ if it.status.faults == 0 => Readiness::Starting,
            _ => Readiness::Down,
        };
        let all = self.devices.iter().enumerate().map(of_one);
        all.max().unwrap_or(Readiness::Down)
    }

    pub(super) fn has_started(&self) -> bool {
        self.devices
            .iter()
            .any(|supervised| supervised.meter.is_some())
    }

    /// Whether every worker has ended or hung. Until then a worker may still report a block, and a
    /// driver can crash if the process exits.
    pub(super) fn has_ended(&mut self, now: Instant) -> bool {
        let mut has_ended = true;
        for supervised in &mut self.devices {
            let is_finished = |thread: &mut WorkerThread| thread.handle.is_finished();
            for thread in supervised.threads.extract_if(.., is_finished) {
                // Join it anyway, as the driver cleans up a thread after it counts as finished.
                let _ = thread.handle.join();
            }
            has_ended &= supervised
                .threads
                .iter()
                .all(|it| it.heartbeat.is_overdue(now));
        }
        has_ended
    }

    /// The devices as they are before any has been tried.
    pub(super) fn unopened(&self) -> Vec<DeviceStatus> {
        self.devices.iter().map(|it| it.status.clone()).collect()
    }

    pub(super) fn status(&mut self, now: Instant) -> Vec<DeviceStatus> {
        let controls = lock(&self.controls.current);
        let describe = |(index, supervised): (usize, &mut SupervisedDevice)| DeviceStatus {
            intensity: controls.intensities[index],
            is_too_hot: controls.thermostats[index].is_too_hot(),
            reading: controls.thermostats[index].reading.unwrap_or_default(),
            state: match supervised.state {
                WorkerState::Opening(_) => DeviceState::Starting,
                WorkerState::Off { .. } => DeviceState::Failed,
                WorkerState::Ready(..) if controls.is_paused(index) => DeviceState::Paused,
                WorkerState::Ready(..) if controls.job.is_none() => DeviceState::Waiting,
                WorkerState::Ready(..) => DeviceState::Mining,
            },
            rates: supervised
                .meter
                .as_mut()
                .map_or_else(Default::default, |meter| meter.read(now)),
            ..supervised.status.clone()
        };
        self.devices.iter_mut().enumerate().map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::miner::coordinator::Platform;
    use crate::miner::rig::controls::Controls;
    use crate::miner::rig::tests::devices::opened_by;
    use crate::miner::runtime::Mailbox;

    #[test]
    fn a_standstill_of_the_whole_process_is_no_hang() {
        // A device that is being opened for as long as the test runs.
        let (began, has_begun) = mpsc::channel();
        let (_end, ended) = mpsc::channel::<()>();
        let ended = std::sync::Mutex::new(ended);
        let device = opened_by(move |_| {
            let _ = began.send(());
            let _ = lock(&ended).recv();
            Err(Error::OutOfMemory)
        });
        let controls = Arc::new(SharedControls::new(Controls::new(vec![100])));
        let post = Mailbox::new(&Platform::system().runtime).post();
        let mut supervisor = DeviceSupervisor::new(vec![Arc::new(device)], None, controls, post);
        let mut now = Instant::now();
        let mut events = Vec::new();
        supervisor.watch(now, &mut events);
        has_begun.recv().unwrap();

        now += Duration::from_secs(3600);
        supervisor.watch(now, &mut events);
        assert_eq!(events, []);
        for _ in 0..1000 {
            now += STANDSTILL;
            supervisor.watch(now, &mut events);
        }
        assert!(matches!(&events[0], Event::DeviceFault { error, .. } if error.contains("hangs")));
    }

    #[test]
    fn the_back_off_doubles_up_to_a_minute() {
        let waits = [1, 2, 3, 6, 7, u32::MAX].map(|faults| back_off(faults).as_secs());
        assert_eq!(waits, [1, 2, 4, 32, 60, 60]);
    }
}
