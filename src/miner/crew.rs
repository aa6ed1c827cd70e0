//! The watchdog: starts each device's worker, notices its faults, and starts another.

use super::ledger::Solution;
use super::status::RateMeter;
use super::worker::{Board, Device, Note, Pulse, Worker};
use super::{DeviceState, DeviceStatus, Event, lock};
use crate::{Error, Result};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A device that has run this long since its last fault starts its back-off afresh.
const FORGIVEN: Duration = Duration::from_secs(60);
/// A hung thread cannot be killed, and holds its device's memory. With this many, a device waits
/// for one of them to end.
const MAX_HUNG: usize = 4;

/// The wait after a run of `faults` faults: 1, 2, 4 … 60 seconds.
fn back_off(faults: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(faults.saturating_sub(1)).min(60))
}

/// A note, with the device and the worker that sent it.
pub(super) struct Memo {
    device: usize,
    pulse: Arc<Pulse>,
    note: Note,
}

enum Shift {
    Opening(Arc<Pulse>),
    Ready(Arc<Pulse>, Instant),
    Off { until: Instant },
}

struct Member {
    device: Device,
    shift: Shift,
    threads: Vec<JoinHandle<()>>,
    faults_in_a_row: u32,
    last_error: Option<String>,
    /// From when it was first ready.
    meter: Option<RateMeter>,
    status: DeviceStatus,
}

impl Member {
    fn pulse(&self) -> Option<&Arc<Pulse>> {
        match &self.shift {
            Shift::Opening(pulse) | Shift::Ready(pulse, _) => Some(pulse),
            Shift::Off { .. } => None,
        }
    }

    fn fail(&mut self, device: usize, error: String, now: Instant) -> Event {
        self.pulse().inspect(|pulse| pulse.dismiss());
        if matches!(self.shift, Shift::Ready(_, since) if now - since > FORGIVEN) {
            self.faults_in_a_row = 0;
        }
        self.faults_in_a_row = self.faults_in_a_row.saturating_add(1);
        self.status.faults += 1;
        self.last_error = Some(error.clone());
        let wait = back_off(self.faults_in_a_row);
        let until = now + wait / self.device.back_off_divisor;
        self.shift = Shift::Off { until };
        Event::DeviceFault {
            device,
            error,
            retry_seconds: wait.as_secs(),
        }
    }
}

pub(super) struct Crew {
    members: Vec<Member>,
    board: Arc<Board>,
    send: Arc<dyn Fn(Memo) + Send + Sync>,
}

impl Crew {
    /// What the workers `send` must be passed to [`Self::hear`].
    pub(super) fn new(
        devices: Vec<Device>,
        board: Arc<Board>,
        send: impl Fn(Memo) + Send + Sync + 'static,
    ) -> Self {
        let until = Instant::now();
        let member = |device| Member {
            device,
            shift: Shift::Off { until },
            threads: Vec::new(),
            faults_in_a_row: 0,
            last_error: None,
            meter: None,
            status: DeviceStatus::default(),
        };
        Self {
            members: devices.into_iter().map(member).collect(),
            board,
            send: Arc::new(send),
        }
    }

    /// Returns a found block and its device, even from a worker that was given up for hung.
    pub(super) fn hear(
        &mut self,
        memo: Memo,
        now: Instant,
        events: &mut Vec<Event>,
    ) -> Option<(usize, Solution)> {
        let (device, member) = (memo.device, &mut self.members[memo.device]);
        match memo.note {
            Note::Found(solution) => return Some((device, *solution)),
            _ if memo.pulse.is_dismissed() => {}
            Note::Guessed(count) => member.meter.as_mut()?.add(count),
            Note::Failed(error) => events.push(member.fail(device, error, now)),
            Note::Ready {
                name,
                kernel,
                pci_bus_id,
            } => {
                member.shift = Shift::Ready(memo.pulse, now);
                member.meter.get_or_insert_with(|| RateMeter::new(now));
                let status = &mut member.status;
                (status.name, status.kernel) = (name.clone(), kernel.clone());
                status.pci_bus_id = pci_bus_id;
                events.push(Event::DeviceReady {
                    device,
                    name,
                    kernel,
                });
            }
        }
        None
    }

    /// Gives up on workers that hang, and starts those that are due.
    pub(super) fn watch(&mut self, now: Instant, events: &mut Vec<Event>) {
        for (index, member) in self.members.iter_mut().enumerate() {
            member.threads.retain(|thread| !thread.is_finished());
            if member.pulse().is_some_and(|pulse| pulse.is_overdue(now)) {
                events.push(member.fail(index, "the device hangs".to_owned(), now));
            }
            let due = matches!(member.shift, Shift::Off { until } if now >= until);
            if !due || member.threads.len() >= MAX_HUNG {
                continue;
            }
            let (pulse, send) = (Arc::<Pulse>::default(), Arc::clone(&self.send));
            member.shift = Shift::Opening(Arc::clone(&pulse));
            let worker = Worker {
                index,
                device: member.device.clone(),
                board: Arc::clone(&self.board),
                pulse: Arc::clone(&pulse),
                tell: move |note| {
                    send(Memo {
                        device: index,
                        pulse: Arc::clone(&pulse),
                        note,
                    });
                },
            };
            match super::spawn("tip5 device", || worker.run()) {
                Ok(thread) => member.threads.push(thread),
                Err(error) => events.push(member.fail(index, error.to_string(), now)),
            }
        }
    }

    /// Fails if every device has been tried and none has ever opened.
    pub(super) fn check(&self) -> Result<()> {
        let cause = |member: &Member| member.last_error.clone().filter(|_| member.meter.is_none());
        match self.members.iter().map(cause).collect::<Option<Vec<_>>>() {
            Some(causes) => Err(Error::Unavailable(causes.join("; "))),
            None => Ok(()),
        }
    }

    pub(super) fn has_started(&self) -> bool {
        self.members.iter().any(|member| member.meter.is_some())
    }

    pub(super) fn has_ended(&self) -> bool {
        let mut threads = self.members.iter().flat_map(|member| &member.threads);
        threads.all(JoinHandle::is_finished)
    }

    pub(super) fn status(&mut self, now: Instant) -> Vec<DeviceStatus> {
        let orders = lock(&self.board.orders);
        let describe = |(member, &resting): (&mut Member, &bool)| DeviceStatus {
            state: match member.shift {
                Shift::Opening(_) => DeviceState::Starting,
                Shift::Off { .. } => DeviceState::Failed,
                Shift::Ready(..) if orders.paused || resting => DeviceState::Paused,
                Shift::Ready(..) if orders.job.is_none() => DeviceState::Waiting,
                Shift::Ready(..) => DeviceState::Mining,
            },
            rates: (member.meter.as_mut()).map_or_else(Default::default, |meter| meter.read(now)),
            ..member.status.clone()
        };
        let members = self.members.iter_mut().zip(&orders.resting);
        members.map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_back_off_doubles_up_to_a_minute() {
        let waits = [1, 2, 3, 6, 7, u32::MAX].map(|faults| super::back_off(faults).as_secs());
        assert_eq!(waits, [1, 2, 4, 32, 60, 60]);
    }
}
