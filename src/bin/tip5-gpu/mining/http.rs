//! A small HTTP server on one thread, for the relay and the status API.

use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

/// The limit for a request's body and, apart, its head. A rig's largest is under 8 KiB.
const MAX_BYTES: usize = 32 << 10;
/// How long a client may take over a head or a body, or stay silent between requests.
const PATIENCE: Duration = Duration::from_secs(20);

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

/// Listens until the process ends, and returns the address that it got. `handle` must not block.
/// Clients past `connections` wait until another leaves.
pub fn serve(
    address: SocketAddr,
    connections: usize,
    handle: impl Fn(Request<Bytes>) -> Response<String> + Send + Sync + 'static,
) -> anyhow::Result<SocketAddr> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let listener = runtime.block_on(async { listen(address, connections) });
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    let (handle, seats) = (Arc::new(handle), Arc::new(Semaphore::new(connections)));
    let accept = async move {
        while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely there are no file descriptors left, until a client leaves.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let handle = Arc::clone(&handle);
            let service = hyper::service::service_fn(move |request| {
                let handle = Arc::clone(&handle);
                async move { anyhow::Ok(read(request).await.map_or_else(refuse, &*handle)) }
            });
            tokio::spawn(async move {
                let mut server = http1::Builder::new();
                server
                    .timer(TokioTimer::new())
                    .header_read_timeout(PATIENCE);
                let connection = (server.max_buf_size(MAX_BYTES))
                    .serve_connection(TokioIo::new(stream), service);
                // A client's broken request or connection concerns only itself.
                let _ = connection.await;
                drop(seat);
            });
        }
    };
    std::thread::spawn(move || runtime.block_on(accept));
    Ok(address)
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

async fn read(request: Request<Incoming>) -> Result<Request<Bytes>, StatusCode> {
    let (head, body) = request.into_parts();
    match tokio::time::timeout(PATIENCE, Limited::new(body, MAX_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(Request::from_parts(head, body.to_bytes())),
        Ok(Err(_)) => Err(StatusCode::PAYLOAD_TOO_LARGE),
        Err(_) => Err(StatusCode::REQUEST_TIMEOUT),
    }
}
