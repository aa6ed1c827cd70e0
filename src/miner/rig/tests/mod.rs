//! Rigs whose devices are made to fail. The program's own tests make nodes fail.

pub(super) mod devices;
mod soak;

use super::device::{ChosenDevice, find_again};
use super::heartbeat::BATCH_LIMIT;
use crate::miner::{DeviceState, Event, Fate, Nodes, Rig, RigBuilder, Source, Waiting, lock};
use crate::miner::{Reading, VerdictLevel};
use crate::{DeviceChoice, Error, Hasher, Options, Wait};
use devices::{Fault, opened_by, tampered, with_trap};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use test_support::script::{self, EASY, IMPOSSIBLE, Script, until};

fn cpu() -> Options {
    Options::new().device(DeviceChoice::Cpu)
}

fn for_node(node: &Script) -> RigBuilder {
    let nodes = Nodes::new([node.place.parse().unwrap()]);
    Rig::builder(Source::nodes(nodes)).intensity(15)
}

struct Events(Receiver<Event>);

fn start(rig: RigBuilder) -> (Rig, Events) {
    let (sender, events) = mpsc::channel();
    let rig = rig.start(move |event| drop(sender.send(event)));
    (rig.unwrap(), Events(events))
}

impl Events {
    #[track_caller]
    fn next(&self, wanted: impl Fn(&Event) -> bool) -> Event {
        let all = std::iter::from_fn(|| self.0.recv_timeout(Duration::from_secs(240)).ok());
        all.into_iter().find(wanted).expect("it never happened")
    }

    #[track_caller]
    fn accepted(&self) {
        self.next(|it| matches!(it, Event::Block { fate, .. } if *fate == Fate::Accepted));
    }
}

#[test]
fn each_fault_is_noticed_and_the_device_restarts_while_the_others_go_on() {
    let node = Script::start(IMPOSSIBLE);
    let mut rig = for_node(&node);
    let mut traps = Vec::new();
    for _ in Fault::ALL {
        let trap;
        (rig, trap) = with_trap(rig, cpu());
        traps.push(trap);
    }
    let (rig, events) = start(rig.device(cpu()).intensity(4));
    let all_mining = || {
        rig.status()
            .devices
            .iter()
            .all(|it| it.state == DeviceState::Mining)
    };
    for (index, (fault, expected)) in Fault::ALL.into_iter().enumerate() {
        until(all_mining);
        *lock(&traps[index]) = Some(fault);
        let Event::DeviceFault {
            device,
            error,
            retry_seconds,
        } = events.next(|it| matches!(it, Event::DeviceFault { .. }))
        else {
            unreachable!()
        };
        assert!(error.contains(expected), "{fault:?}: {error}");
        assert_eq!((device, retry_seconds), (index, 1));
        events.next(|it| matches!(it, Event::DeviceReady { device, .. } if *device == index));
    }
    let faults: Vec<_> = rig.status().devices.iter().map(|it| it.faults).collect();
    assert_eq!(faults, [1, 1, 1, 1, 1, 1, 0]);
    assert_eq!(rig.status().blocks.found, 0);
    node.world().difficulty = EASY;
    node.world().rival();
    events.accepted();
}

#[test]
fn a_device_that_never_opens_backs_off_and_is_fatal_only_alone() {
    let broken = || opened_by(|_| Err(Error::Unavailable("unplugged".to_owned())));
    let rig = Rig::builder(Source::demo()).intensity(5).device(cpu());
    let (_rig, events) = start(rig.add(broken()));
    for wait in [1, 2, 4] {
        let fault = events.next(|it| matches!(it, Event::DeviceFault { .. }));
        assert!(matches!(fault, Event::DeviceFault { retry_seconds, .. } if retry_seconds == wait));
    }
    events.next(|it| matches!(it, Event::Found { device, .. } if *device == Some(0)));

    let alone = Rig::builder(Source::demo()).add(broken());
    let (rig, events) = start(alone);
    events.next(|it| *it == Event::Stopped);
    assert_eq!(rig.join().unwrap_err().to_string(), "unplugged");
}

#[test]
fn a_destroyed_wgpu_device_is_replaced() {
    let node = Script::start(IMPOSSIBLE);
    let current = Arc::new(Mutex::new(None));
    let opened = Arc::clone(&current);
    let rig = for_node(&node).add(opened_by(move |_| {
        let instance = wgpu::Instance::default();
        let adapter = instance.request_adapter(&Default::default()).wait();
        let request = adapter.unwrap().request_device(&Default::default());
        let (device, queue) = request.wait().unwrap();
        *lock(&opened) = Some(device.clone());
        Hasher::from_device(&device, &queue, &Options::new()).wait()
    }));
    let (rig, events) = start(rig);
    until(|| rig.status().rates.average > 0.0);
    lock(&current).take().unwrap().destroy();
    events.next(|it| matches!(it, Event::DeviceFault { .. }));
    node.world().difficulty = EASY;
    node.world().rival();
    events.accepted();
    // A thread that unloads a driver as the process exits crashes it.
    rig.stop();
    rig.join().unwrap();
}

#[test]
fn a_card_is_found_again_when_its_neighbour_has_gone() {
    let card = |index, bus: &str| {
        let mut info = Hasher::open(&cpu()).wait().unwrap().device().clone();
        info.index = Some(index);
        info.pci_bus_id = bus.to_owned();
        info
    };
    let find = find_again;
    assert_eq!(find(&card(1, "b"), &[card(0, "b"), card(1, "c")]), Some(0));
    assert_eq!(find(&card(0, "a"), &[card(0, "b"), card(1, "c")]), None);
    assert_eq!(find(&card(1, ""), &[card(0, ""), card(1, "")]), Some(1));
}

#[test]
fn a_hit_counts_although_its_job_was_replaced_meanwhile() {
    let node = Script::start(EASY);
    let (solved, _) = node.world().proposal.unwrap();
    let (held, holding) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let rig = for_node(&node).blocks(1).add(tampered(
        ChosenDevice::new(cpu(), None),
        move |_, outcome| {
            if matches!(&outcome, Ok(Some(batch)) if !batch.hits.is_empty()) {
                let _ = held.send(());
                let _ = lock(&released).recv();
            }
            outcome
        },
    ));
    let (_rig, events) = start(rig);
    holding.recv().unwrap();
    node.world().reward *= 2;
    node.world().compose();
    events.next(|it| matches!(it, Event::Work(work) if work.reward == 128.0));
    drop(release);
    events.accepted();
    assert_eq!(node.world().chain[2].serial, Some(solved));
}

#[test]
fn no_two_devices_rigs_or_restarts_repeat_work() {
    // The puzzle never changes, and each refusal starts every search again from counter zero.
    let node = Script::start(EASY);
    node.world().intake = script::Intake::Refuse;
    let mut hashes = HashSet::new();
    for _ in 0..2 {
        let (_rig, events) = start(for_node(&node).device(cpu()).device(cpu()));
        for _ in 0..8 {
            let Event::Found { hash, .. } = events.next(|it| matches!(it, Event::Found { .. }))
            else {
                unreachable!()
            };
            assert!(hashes.insert(hash));
        }
    }
}

#[test]
fn devices_idle_while_paused_or_without_work() {
    let node = Script::start(IMPOSSIBLE);
    let batches = Arc::new(AtomicUsize::new(0));
    let heartbeat = Arc::new(OnceLock::new());
    let counter = Arc::clone(&batches);
    let kept_heartbeat = Arc::clone(&heartbeat);
    let hasher = Hasher::open(&cpu()).wait().unwrap();
    let rig = for_node(&node).add(tampered(hasher, move |heartbeat, outcome| {
        kept_heartbeat.get_or_init(|| Arc::clone(heartbeat));
        counter.fetch_add(1, Ordering::Relaxed);
        outcome
    }));
    let (rig, events) = start(rig);
    let count = || batches.load(Ordering::Relaxed);
    let works = || {
        let before = count();
        until(|| count() > before + 3);
    };
    let idles_for = |why: Waiting| {
        events.next(|it| matches!(it, Event::Waiting { reason } if *reason == why));
        let before = count();
        // A worker has a deadline except while it waits for controls.
        until(|| {
            !heartbeat
                .wait()
                .is_overdue(Instant::now() + 2 * BATCH_LIMIT)
        });
        // The batch in hand may still come in, and two in flight behind it.
        assert!(count() <= before + 3);
    };
    works();
    rig.pause();
    idles_for(Waiting::Paused);
    rig.set_intensity(200);
    rig.resume();
    works();
    node.world().composing = false;
    node.world().rival();
    idles_for(Waiting::NoPuzzle);
    let status = rig.status();
    assert_eq!(status.intensity, 100);
    assert!(status.idle_share > 0.0 && status.idle_share < 1.0);
    drop(rig);
    events.next(|it| *it == Event::Stopped);
}

#[test]
fn a_panic_in_the_callback_stops_the_devices_and_is_an_error() {
    let batches = Arc::new(());
    let held = Arc::clone(&batches);
    let rig = Rig::builder(Source::demo()).add(tampered(
        ChosenDevice::new(cpu(), None),
        move |_, outcome| {
            // The closure owns `held`, so the count of `batches` shows when the device is dropped.
            let _captured = &held;
            outcome
        },
    ));
    let rig = rig.intensity(5).start(|event| {
        if matches!(event, Event::Found { .. }) {
            std::panic::resume_unwind(Box::new(()));
        }
    });
    let rig = rig.unwrap();
    assert!(rig.join().unwrap_err().to_string().contains("panicked"));
    assert_eq!(rig.status().trouble.unwrap(), "the rig has stopped");
    // The worker's thread holds the last copy of its device.
    until(|| Arc::strong_count(&batches) == 1);
}

#[test]
fn a_hot_card_is_paused_with_an_alarm_while_its_neighbour_mines() {
    let pair = Rig::builder(Source::demo()).device(cpu()).device(cpu());
    let (rig, events) = start(pair.intensity(5));
    let states = || Vec::from_iter(rig.status().devices.iter().map(|it| it.state));
    let read = |celsius| {
        let celsius = Some(celsius);
        let reading = Reading {
            celsius,
            ..Reading::default()
        };
        rig.set_device_sensors(1, reading);
    };
    until(|| states() == [DeviceState::Mining; 2]);
    rig.set_device_temperature_limit(1, 80.0);
    read(80.0);
    let alarm = events.next(|it| matches!(it, Event::Alarm { .. }));
    assert!(
        matches!(&alarm, Event::Alarm { reason, verdict: VerdictLevel::Degraded }
            if reason.text.starts_with("1 of 2 cards paused by heat")),
        "{alarm:?}"
    );
    assert_eq!(states(), [DeviceState::Mining, DeviceState::Paused]);

    // Resuming the whole rig does not override the limit.
    rig.pause();
    until(|| states() == [DeviceState::Paused; 2]);
    rig.resume();
    until(|| states() == [DeviceState::Mining, DeviceState::Paused]);

    read(70.0);
    until(|| states() == [DeviceState::Mining; 2]);
    events.next(|it| {
        matches!(
            it,
            Event::AllClear {
                verdict: VerdictLevel::Well,
                ..
            }
        )
    });
}

#[test]
fn a_listed_card_that_has_gone_is_not_replaced_by_its_neighbour() {
    let mut card = crate::devices(&Options::new()).wait().remove(0);
    card.pci_bus_id = "0000:99:00.0".to_owned();
    let rig = Rig::builder(Source::demo()).listed_device(Options::new(), card);
    let (_rig, events) = start(rig.device(cpu()).intensity(5));
    for _ in 0..2 {
        let fault = events.next(|it| matches!(it, Event::DeviceFault { .. }));
        assert!(
            matches!(fault, Event::DeviceFault { error, .. } if error.contains("no longer listed"))
        );
    }
}

#[test]
fn a_rig_that_is_stopped_while_a_device_opens_waits_for_it_and_reports_no_fault() {
    let (began, has_begun) = mpsc::channel();
    let has_ended = Arc::new(OnceLock::new());
    let ended = Arc::clone(&has_ended);
    let rig = Rig::builder(Source::demo()).add(opened_by(move |is_stopping| {
        began.send(()).unwrap();
        until(is_stopping);
        // A shader compiler cannot be interrupted.
        std::thread::sleep(Duration::from_millis(1500));
        ended.set(()).unwrap();
        Err(Error::Cancelled)
    }));
    let (rig, events) = start(rig);
    has_begun.recv().unwrap();
    rig.stop();
    rig.join().unwrap();
    assert!(has_ended.get().is_some());
    assert!(
        !events
            .0
            .iter()
            .any(|it| matches!(it, Event::DeviceFault { .. }))
    );
}
