//! A small HTTP server on one thread, for the relay and the status API.

use super::connections::{Connections, SWEEP_INTERVAL, Seat, StrangerRules};
use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;

/// The most bytes of a request's body, and likewise of its head. A rig's largest request is a
/// report with 32 shares.
const MAX_BYTES: usize = 32 << 10;
/// How many waiting connections a server that faces strangers takes in before the open ones get a
/// turn. With only one, a flood of requests would keep new clients waiting for seconds.
const ACCEPTS_A_TURN: usize = 16;
/// A page may run its own script and ask this server, and nothing else.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; connect-src 'self'; img-src data:";

pub fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let content_type = header::HeaderValue::from_static(content_type);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    response
}

pub fn page(html: &str) -> Response<String> {
    let mut page = reply(StatusCode::OK, "text/html; charset=utf-8", html.to_owned());
    let policy = header::HeaderValue::from_static(PAGE_POLICY);
    page.headers_mut()
        .insert(header::CONTENT_SECURITY_POLICY, policy);
    page
}

pub fn refuse(status: StatusCode) -> Response<String> {
    reply(status, "text/plain", format!("{status}\n"))
}

/// A socket that is listening, and is yet to be served.
pub struct Server {
    runtime: tokio::runtime::Runtime,
    listener: TcpListener,
    connections: usize,
    /// The further limits to apply. Set this before serving if anyone may reach the server.
    pub strangers: Option<StrangerRules>,
    /// The address that the socket is bound to, with the port that the system chose if 0 was asked
    /// for.
    pub address: SocketAddr,
}

impl Server {
    /// Listens at the address. Once `connections` are open, a new client takes the place of the one
    /// that has been silent longest.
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
            strangers: None,
        })
    }

    /// Serves until the process ends. `handle` is also given the client's address, and must not
    /// block.
    pub fn serve(
        self,
        handle: impl Fn(Request<Bytes>, IpAddr) -> Response<String> + Send + Sync + 'static,
    ) {
        let connections = Connections::new(self.connections, self.strangers);
        let accepting = accept(self.listener, connections, Arc::new(handle));
        std::thread::spawn(move || self.runtime.block_on(accepting));
    }
}

/// Takes in new connections for ever, and clears away old ones in between.
async fn accept(
    listener: TcpListener,
    mut connections: Connections,
    handle: Arc<impl Fn(Request<Bytes>, IpAddr) -> Response<String> + Send + Sync + 'static>,
) {
    let mut admitted = 0;
    loop {
        let accepted = tokio::time::timeout(SWEEP_INTERVAL, listener.accept()).await;
        connections.sweep_if_due();
        match accepted {
            Ok(Ok((stream, peer))) => {
                let peer = peer.ip().to_canonical();
                let handle = Arc::clone(&handle);
                let handle = move |request| handle(request, peer);
                connections.admit(peer, |seat| converse(stream, seat, handle));
                admitted = (admitted + 1) % ACCEPTS_A_TURN;
                if admitted == 0 || !connections.faces_strangers() {
                    // This lets dropped connections close, and the new ones be read.
                    tokio::task::yield_now().await;
                }
            }
            // Most likely there are no file descriptors left, until a client leaves.
            Ok(Err(_)) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(_) => {}
        }
    }
}

/// Starts the task that answers one connection's requests.
fn converse(
    stream: TcpStream,
    seat: Seat,
    handle: impl Fn(Request<Bytes>) -> Response<String> + Send + Sync + 'static,
) -> JoinHandle<()> {
    let _ = stream.set_nodelay(true);
    tokio::spawn(async move {
        // A connection that never speaks gets no buffers.
        if stream.readable().await.is_err() {
            return;
        }
        let answer = async |request: Request<Incoming>| {
            let (head, body) = request.into_parts();
            let Ok(body) = Limited::new(body, MAX_BYTES).collect().await else {
                return anyhow::Ok(refuse(StatusCode::PAYLOAD_TOO_LARGE));
            };
            seat.note_request();
            Ok(handle(Request::from_parts(head, body.to_bytes())))
        };
        let service = hyper::service::service_fn(answer);
        let mut server = http1::Builder::new();
        server.max_buf_size(MAX_BYTES);
        // A client's broken request or connection concerns only itself.
        let _ = Box::pin(server.serve_connection(TokioIo::new(stream), service)).await;
    })
}

/// Opens a listening socket with this backlog. A whole farm connects at once when the relay
/// restarts, which would overflow the default backlog.
fn listen(address: SocketAddr, backlog: usize) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // On Unix, `SO_REUSEADDR` lets a restart bind at once. On Windows it would let another program
    // take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(backlog as u32)
}
