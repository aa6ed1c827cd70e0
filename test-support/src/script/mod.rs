//! A scripted tarpc node. It checks blocks with `twenty-first`, and shares no code with the miner.

mod hashing;
#[cfg(unix)]
mod prover;
mod recorded;
mod wallet;
mod world;

pub use hashing::{
    RECEIVER, generation_address, generation_address_on, guesser_for, proof_digest, receiver_of,
};
#[cfg(unix)]
pub use prover::{Service, ServiceState};
pub use recorded::Recorded;
pub use world::{Block, COIN, EASY, IMPOSSIBLE, Intake, Mood, Wording, World, now};

use socket2::{Domain, Socket, Type};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Waits for a condition. The limit is long, as it is only there to end a failing test.
#[track_caller]
pub fn until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed().as_secs() < 240, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Script {
    world: Arc<Mutex<World>>,
    socket: Socket,
    pub place: String,
}

impl Script {
    /// A node on `regtest` with a proposal for block 2.
    pub fn start(difficulty: u64) -> Self {
        let script = Self::absent(difficulty);
        script.listen();
        script
    }

    /// The same, but its port refuses connections until [`Self::listen`].
    pub fn absent(difficulty: u64) -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        (socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())).unwrap();
        Self {
            world: Arc::new(Mutex::new(World::new(difficulty))),
            place: socket
                .local_addr()
                .unwrap()
                .as_socket()
                .unwrap()
                .to_string(),
            socket,
        }
    }

    pub fn listen(&self) {
        self.socket.listen(16).unwrap();
        let listener = TcpListener::from(self.socket.try_clone().unwrap());
        let world = Arc::downgrade(&self.world);
        std::thread::spawn(move || {
            for (stream, world) in listener
                .incoming()
                .map_while(|it| it.ok().zip(world.upgrade()))
            {
                world.lock().unwrap().connections += 1;
                std::thread::spawn(move || converse(stream, &world));
            }
        });
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

fn converse(mut stream: TcpStream, world: &Mutex<World>) -> Option<()> {
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length).ok()?;
        let mut request = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut request).ok()?;
        let request = str::from_utf8(&request).unwrap();
        if request.contains("FullPowPuzzleExternalKey") {
            until(|| !world.lock().unwrap().stalls_fetches);
        }
        world.lock().unwrap().arrived_blocks += usize::from(request.contains("ProvideNewTip"));
        let reply = world.lock().unwrap().answer(request)?;
        stream.write_all(&reply).ok()?;
    }
}
