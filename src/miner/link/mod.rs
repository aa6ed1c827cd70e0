//! One thread for each source: it polls, sends blocks and reconnects, so that a source that hangs
//! holds up nothing else.

mod conversation;

pub(super) use conversation::{Conversation, LinkOrder};

use super::node::{Answer, Client, Failure, Proposal};
use super::policy::Report;
use super::timers::Timers;
use crate::Result;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

pub(super) type Connect = Box<dyn Fn() -> Answer<Box<dyn Client>> + Send>;

/// Starts the thread, which ends when the returned sender is dropped.
pub(super) fn start(
    connect: Connect,
    timers: Timers,
    mut report: impl FnMut(Report<Arc<Proposal>>) + Send + 'static,
) -> Result<Sender<LinkOrder>> {
    let (sender, orders) = mpsc::channel();
    super::spawn("tip5 node", move || {
        let (mut conversation, started) = (Conversation::new(timers.retry), Instant::now());
        let mut client = None;
        loop {
            let turn = client
                .take()
                .map_or_else(&connect, Ok)
                .map_err(Failure::not_of_a_proposal);
            let turn = turn.and_then(|mut connected| {
                conversation.turn(&mut *connected, started.elapsed(), &mut report)?;
                Ok(client.insert(connected).pace())
            });
            let time = turn.unwrap_or_else(|failure| {
                let time = timers.retry * if failure.lasting { 5 } else { 1 };
                conversation.fail(failure, &mut report);
                time
            });
            if !rest(time, &orders, &mut conversation) {
                break;
            }
        }
    })?;
    Ok(sender)
}

/// Takes orders for this long, or until one is to send a block. False if they have ended.
fn rest(time: Duration, orders: &Receiver<LinkOrder>, taker: &mut Conversation<Proposal>) -> bool {
    let end = Instant::now() + time;
    loop {
        match orders.recv_timeout(end.saturating_duration_since(Instant::now())) {
            Ok(order @ LinkOrder::Watch(_)) => taker.take(order),
            Ok(order @ LinkOrder::Send(_)) => {
                taker.take(order);
                return true;
            }
            Err(ending) => return ending == RecvTimeoutError::Timeout,
        }
    }
}
