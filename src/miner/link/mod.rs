//! The link to one source: a thread that polls it, sends it blocks and reconnects. Each source has
//! its own, so that a source that hangs holds up nothing else.
//!
//! The thread works in *turns*. A turn reads the source's chain, sends a block if one is waiting,
//! and then fetches the proposal.
//!
//! Fetching a proposal can take seconds, so a helper thread does it, on the link's connection. If
//! the fetch is slow, the link opens a second connection meanwhile, to follow the tip and to send
//! blocks. A node allows only five connections, so the second is closed as soon as the fetch ends.

mod conversation;

use super::block::Parcel;
use super::failure::{Answer, Failure};
use super::node::{Client, Connect};
use super::policy::{Poll, Report, Tip};
use super::runtime::{Helper, Mailbox, Post, Runtime};
use super::timers::Timers;
use crate::Result;
use conversation::Conversation;
use std::sync::Arc;
use std::time::Duration;

/// After a failure that comes from how things are set up, the link waits this many times
/// [`Timers::retry`].
const LASTING_FACTOR: u32 = 5;

enum LinkMessage {
    Send(Arc<Parcel>),
    Watch(Vec<u64>),
    Fetched(Fetched),
    Redial,
    Close,
}

/// The end of a fetch: the helper thread gives back the connection, with the source's answer.
struct Fetched {
    /// Which of the link's fetches this was.
    serial: u64,
    client: Box<dyn Client>,
    poll: Answer<Poll>,
}

/// The handle to a source's thread, which ends when this is dropped.
pub(super) struct SourceLink(Post<LinkMessage>);

impl SourceLink {
    pub(super) fn start(
        runtime: &Arc<dyn Runtime>,
        connect: Connect,
        timers: Timers,
        report: impl FnMut(Report) + Send + 'static,
    ) -> Result<Self> {
        let thread = LinkThread {
            runtime: Arc::clone(runtime),
            timers,
            connect,
            mailbox: Mailbox::new(runtime),
            conversation: Conversation::new(timers.retry, Box::new(report)),
            fetcher: start_fetcher(runtime)?,
            fetches: 0,
            must_redial: false,
            is_closed: false,
        };
        let post = thread.mailbox.post();
        let run = move || {
            thread.run();
            Ok(())
        };
        let _detached = runtime.spawn("tip5 node", Box::new(run))?;
        Ok(Self(post))
    }

    /// Sends a block as soon as the source answers. The caller must wait for the source's ruling on
    /// this block before it sends the next.
    pub(super) fn send(&self, parcel: Arc<Parcel>) {
        self.0.send(LinkMessage::Send(parcel));
    }

    /// Makes the chain that is reported include the blocks at these heights, however deep they are.
    pub(super) fn watch(&self, heights: Vec<u64>) {
        self.0.send(LinkMessage::Watch(heights));
    }

    /// Makes the next turn use a new connection. A connection reads the addresses to pay when it is
    /// made, so this puts changed addresses into effect.
    pub(super) fn redial(&self) {
        self.0.send(LinkMessage::Redial);
    }
}

impl Drop for SourceLink {
    fn drop(&mut self) {
        self.0.send(LinkMessage::Close);
    }
}

fn start_fetcher(runtime: &Arc<dyn Runtime>) -> Result<Helper> {
    Helper::start(runtime, "tip5 fetch")
}

struct LinkThread {
    runtime: Arc<dyn Runtime>,
    timers: Timers,
    connect: Connect,
    mailbox: Mailbox<LinkMessage>,
    conversation: Conversation,
    fetcher: Helper,
    /// How many fetches have been started. Only the last one's answer counts.
    fetches: u64,
    must_redial: bool,
    is_closed: bool,
}

/// A connection that is good for another turn, and how long to rest before that.
struct NextTurn {
    client: Box<dyn Client>,
    rest: Duration,
}

impl LinkThread {
    fn run(mut self) {
        let mut client = None;
        while !self.is_closed {
            if std::mem::take(&mut self.must_redial) {
                client = None;
            }
            let rest = match self.turn(client.take()) {
                Ok(next) => {
                    client = Some(next.client);
                    next.rest
                }
                Err(failure) => {
                    let rest = self.rest_after(&failure);
                    self.conversation.show_failure(failure);
                    rest
                }
            };
            self.wait(self.runtime.now() + rest, Interrupt::ForAParcel);
        }
    }

    /// Takes one turn, on this connection or else on a new one.
    ///
    /// The chain is reported and a block is sent before any proposal is asked for. So a proposal
    /// that cannot be read neither hides a new tip nor holds up a block.
    fn turn(&mut self, client: Option<Box<dyn Client>>) -> Answer<NextTurn> {
        let (mut client, tip) = self.deliver(client)?;
        self.fetches += 1;
        let serial = self.fetches;
        let post = self.mailbox.post();
        self.fetcher.run(move || {
            let poll = client.poll(tip);
            post.send(LinkMessage::Fetched(Fetched {
                serial,
                client,
                poll,
            }));
        });
        self.await_fetch(tip)
    }

    /// Waits for the proposal on `tip`. If it is slow to come, a second connection follows the tip
    /// and sends blocks meanwhile.
    fn await_fetch(&mut self, tip: Tip) -> Answer<NextTurn> {
        let mut stand_in = None;
        let mut due = self.runtime.now() + self.timers.fetch;
        loop {
            if let Some(Fetched { client, poll, .. }) = self.wait(due, Interrupt::Never) {
                self.conversation.show_poll(tip, poll?);
                let rest = match self.conversation.has_parcel() {
                    true => Duration::ZERO,
                    false => client.pace(),
                };
                return Ok(NextTurn { client, rest });
            }
            if self.is_closed {
                return Err(Failure::passing("the miner has stopped"));
            }
            // The node may have no room for a second connection, so its failure is not reported.
            let rest = match self.deliver(stand_in.take()) {
                Ok((client, new_tip)) if new_tip.hash != tip.hash => return self.abandon(client),
                Ok((client, _)) => stand_in.insert(client).pace(),
                Err(_) => self.timers.resend_lost(),
            };
            due = self.runtime.now() + rest;
        }
    }

    /// Gives up a fetch because the tip has moved, and goes on with `client`, the second
    /// connection. The old helper thread is left to end by itself, and its answer is ignored.
    fn abandon(&mut self, client: Box<dyn Client>) -> Answer<NextTurn> {
        self.fetches += 1;
        let fetcher = start_fetcher(&self.runtime);
        self.fetcher = fetcher.map_err(|error| Failure::passing(error.to_string()))?;
        let rest = Duration::ZERO;
        Ok(NextTurn { client, rest })
    }

    /// Reports the chain and sends a waiting block, on this connection or else on a new one.
    fn deliver(&mut self, client: Option<Box<dyn Client>>) -> Answer<(Box<dyn Client>, Tip)> {
        let mut client = match client {
            Some(client) => client,
            None => (self.connect)().map_err(Failure::not_of_a_proposal)?,
        };
        let now = self.runtime.now();
        let tip = self.conversation.deliver(&mut *client, now)?;
        Ok((client, tip))
    }

    fn rest_after(&self, failure: &Failure) -> Duration {
        if self.conversation.has_parcel() {
            self.timers.resend_lost()
        } else if failure.lasting {
            self.timers.retry * LASTING_FACTOR
        } else {
            self.timers.retry
        }
    }

    /// Handles messages until the deadline. If the present fetch's answer comes first, this returns
    /// it at once. The wait also ends if the link is closed, or as `interrupt` says.
    fn wait(&mut self, deadline: Duration, interrupt: Interrupt) -> Option<Fetched> {
        while let Some(message) = self.mailbox.next_before(deadline) {
            match message {
                LinkMessage::Fetched(fetched) if fetched.serial == self.fetches => {
                    return Some(fetched);
                }
                LinkMessage::Fetched(_) => {}
                LinkMessage::Redial => self.must_redial = true,
                LinkMessage::Watch(heights) => self.conversation.watch(heights),
                LinkMessage::Send(parcel) => {
                    self.conversation.queue(parcel);
                    if interrupt == Interrupt::ForAParcel {
                        break;
                    }
                }
                LinkMessage::Close => {
                    self.is_closed = true;
                    break;
                }
            }
        }
        None
    }
}

/// Whether a wait ends early when a block to send arrives.
#[derive(PartialEq)]
enum Interrupt {
    ForAParcel,
    Never,
}
