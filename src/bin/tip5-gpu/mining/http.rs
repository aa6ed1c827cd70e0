//! A small HTTP server on one thread, for the relay and the status API.

use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;

/// The limit for a request's body and, apart, its head. A rig's largest is under 8 KiB.
const MAX_BYTES: usize = 32 << 10;
/// How long a client may take from one whole request to the next. One that does not read its
/// replies gets no further either.
const PATIENCE: Duration = Duration::from_secs(20);
const SWEEP: Duration = Duration::from_secs(1);

pub fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let content_type = header::HeaderValue::from_static(content_type);
    (response.headers_mut()).insert(header::CONTENT_TYPE, content_type);
    response
}

pub fn refuse(status: StatusCode) -> Response<String> {
    reply(status, "text/plain", format!("{status}\n"))
}

/// A socket that is listening, and is yet to be served.
pub struct Server {
    runtime: tokio::runtime::Runtime,
    listener: TcpListener,
    connections: usize,
    /// The address that it got.
    pub address: SocketAddr,
}

impl Server {
    /// Past `connections`, a new client will take the place of the one that has been silent longest.
    pub fn bind(address: SocketAddr, connections: usize) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = runtime.block_on(async { listen(address, connections) });
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self {
            runtime,
            address: listener.local_addr()?,
            listener,
            connections,
        })
    }

    /// Serves until the process ends. `handle` is also given the client's address, and must not
    /// block.
    pub fn serve(
        self,
        handle: impl Fn(Request<Bytes>, IpAddr) -> Response<String> + Send + Sync + 'static,
    ) {
        let accepting = accept(self.listener, self.connections, Arc::new(handle));
        std::thread::spawn(move || self.runtime.block_on(accepting));
    }
}

async fn accept(
    listener: TcpListener,
    connections: usize,
    handle: Arc<impl Fn(Request<Bytes>, IpAddr) -> Response<String> + Send + Sync + 'static>,
) {
    let mut clients = Vec::<Connection>::new();
    let mut swept = Instant::now();
    loop {
        let accepted = tokio::time::timeout(SWEEP, listener.accept()).await;
        if swept.elapsed() >= SWEEP || clients.len() >= connections {
            clients.retain(|it| !it.task.is_finished() && it.silence() < PATIENCE);
            swept = Instant::now();
        }
        match accepted {
            Ok(Ok((stream, client))) => {
                if clients.len() >= connections
                    && let Some(index) = (0..clients.len()).max_by_key(|&it| clients[it].silence())
                {
                    clients.swap_remove(index);
                }
                let handle = Arc::clone(&handle);
                let handle = move |request| handle(request, client.ip().to_canonical());
                clients.push(Connection::start(stream, handle));
                // This lets a dropped connection close, and the new one be read.
                tokio::task::yield_now().await;
            }
            // Most likely there are no file descriptors left, until a client leaves.
            Ok(Err(_)) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(_) => {}
        }
    }
}

/// One client. Dropping it closes the connection.
struct Connection {
    task: JoinHandle<()>,
    /// When it connected, or its last whole request came.
    heard: Arc<Mutex<Instant>>,
}

impl Connection {
    fn start(
        stream: TcpStream,
        handle: impl Fn(Request<Bytes>) -> Response<String> + Send + Sync + 'static,
    ) -> Self {
        let _ = stream.set_nodelay(true);
        let heard = Arc::new(Mutex::new(Instant::now()));
        let shared = Arc::new((handle, Arc::clone(&heard)));
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let shared = Arc::clone(&shared);
            async move {
                let (head, body) = request.into_parts();
                let Ok(body) = Limited::new(body, MAX_BYTES).collect().await else {
                    return anyhow::Ok(refuse(StatusCode::PAYLOAD_TOO_LARGE));
                };
                *shared.1.lock().expect("nothing panics under it") = Instant::now();
                Ok(shared.0(Request::from_parts(head, body.to_bytes())))
            }
        });
        let task = tokio::spawn(async move {
            let mut server = http1::Builder::new();
            let connection =
                (server.max_buf_size(MAX_BYTES)).serve_connection(TokioIo::new(stream), service);
            // A client's broken request or connection concerns only itself.
            let _ = connection.await;
        });
        Self { task, heard }
    }

    fn silence(&self) -> Duration {
        (self.heard.lock().expect("nothing panics under it")).elapsed()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A whole farm connects at once when the relay restarts, which overflows the default backlog.
fn listen(address: SocketAddr, backlog: usize) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // On Unix it lets a restart bind at once. On Windows it would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(backlog as u32)
}
