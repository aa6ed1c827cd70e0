//! The service's Unix-domain socket, in a folder that only its owner can enter. Windows 10 has such
//! sockets too.
//!
//! A job holds a wallet's secrets. So a client checks the folder just as the service does, and
//! never speaks to a socket that another user could have put there.

use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::{Domain, SockAddr, Socket, Type};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The environment variable that names the socket's folder, in place of the default.
pub const FOLDER_VARIABLE: &str = "TIP5_PROVER_DIR";
const SOCKET_NAME: &str = "socket";
/// The most bytes that are read as one line. A line that holds a proof has about 3 MiB.
const LONGEST_LINE: u64 = 32 << 20;
/// The connections that may wait to be accepted.
const BACKLOG: i32 = 128;

/// The socket's folder. The default does not depend on how the user logged in, so that a node, a
/// miner and the service agree on it whether a shell or systemd started each.
fn folder() -> io::Result<PathBuf> {
    let named = std::env::var_os(FOLDER_VARIABLE).filter(|it| !it.is_empty());
    let usual = || dirs::data_local_dir().map(|it| it.join("tip5-prover"));
    let homeless = || io::Error::other(format!("this user has no home, so set {FOLDER_VARIABLE}"));
    named.map(PathBuf::from).or_else(usual).ok_or_else(homeless)
}

/// Adds the path to an error's message.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{path:?}: {error}"))
}

#[cfg(unix)]
fn create_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    let mut builder = fs::DirBuilder::new();
    builder.recursive(true).mode(0o700).create(folder)
}

/// Fails unless the folder belongs to this user, and no other user has access to it.
#[cfg(unix)]
fn check_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let metadata = folder.metadata()?;
    // SAFETY: `geteuid` takes no argument, and cannot fail.
    let user = unsafe { libc::geteuid() };
    let cause = if metadata.uid() != user {
        "it belongs to another user"
    } else if metadata.mode() & 0o077 != 0 {
        "other users have access to it, so run `chmod 700` on it"
    } else {
        return Ok(());
    };
    Err(io::Error::new(ErrorKind::PermissionDenied, cause))
}

/// On Windows, a folder in the user's profile inherits an access list that shuts out other users.
#[cfg(not(unix))]
fn create_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// Fails unless the folder is in the user's profile, as only there is it known to be private.
#[cfg(not(unix))]
fn check_private(folder: &Path) -> io::Result<()> {
    let profile = dirs::home_dir().ok_or(ErrorKind::PermissionDenied)?;
    if folder.canonicalize()?.starts_with(profile.canonicalize()?) {
        return Ok(());
    }
    let cause = "it is outside this user's profile";
    Err(io::Error::new(ErrorKind::PermissionDenied, cause))
}

fn new_socket() -> io::Result<Socket> {
    Socket::new(Domain::UNIX, Type::STREAM, None)
}

/// The socket on which the service listens.
pub struct ServiceSocket {
    socket: Socket,
    path: PathBuf,
    /// A locked file that keeps a second service out. The system releases the lock however this
    /// process ends.
    _lock: File,
}

impl ServiceSocket {
    /// Starts to listen, in place of any socket that an earlier service has left. Fails if another
    /// service is running, or if the folder is not private.
    pub fn listen() -> io::Result<Self> {
        let folder = folder()?;
        create_private(&folder).map_err(at(&folder))?;
        check_private(&folder).map_err(at(&folder))?;
        let lock = File::create(folder.join("lock")).map_err(at(&folder))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => at(&folder)(io::Error::other("another service is there")),
            TryLockError::Error(error) => at(&folder)(error),
        })?;
        let path = folder.join(SOCKET_NAME);
        let bind = || {
            // If an old socket cannot be removed, binding fails and says so.
            drop(fs::remove_file(&path));
            let socket = new_socket()?;
            socket.bind(&SockAddr::unix(&path)?)?;
            socket.listen(BACKLOG)?;
            Ok(socket)
        };
        Ok(Self {
            socket: bind().map_err(at(&path))?,
            path,
            _lock: lock,
        })
    }

    /// The path of the socket.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Waits for a client. A read or a write then fails once it has waited for `patience`.
    pub fn accept(&self, patience: Duration) -> io::Result<Connection> {
        let (socket, _) = self.socket.accept()?;
        Connection::new(socket, patience)
    }
}

/// Either end of a connection.
pub struct Connection(BufReader<Socket>);

impl Connection {
    /// Connects to the service, or returns `None` if no service is running. A read or a write then
    /// fails once it has waited for `patience`.
    pub fn to_service(patience: Duration) -> io::Result<Option<Self>> {
        let folder = folder()?;
        let path = folder.join(SOCKET_NAME);
        let connect = || {
            path.symlink_metadata()?;
            check_private(&folder)?;
            let socket = new_socket()?;
            socket.connect_timeout(&SockAddr::unix(&path)?, patience)?;
            Self::new(socket, patience)
        };
        let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::ConnectionRefused);
        match connect() {
            Ok(connection) => Ok(Some(connection)),
            Err(error) if is_absent(error.kind()) => Ok(None),
            Err(error) => Err(at(&folder)(error)),
        }
    }

    fn new(socket: Socket, patience: Duration) -> io::Result<Self> {
        socket.set_read_timeout(Some(patience))?;
        socket.set_write_timeout(Some(patience))?;
        Ok(Self(BufReader::new(socket)))
    }

    /// Writes a message as one line of JSON.
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.send_bytes(&line)
    }

    /// Writes raw bytes, such as the job that follows a request's line.
    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes).map_err(explained)
    }

    /// Reads one line of JSON. An error never quotes the line, since that could be a job, which
    /// holds secrets.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        let mut limited = (&mut self.0).take(LONGEST_LINE);
        if limited.read_until(b'\n', &mut line).map_err(explained)? == 0 {
            return Err(closed());
        }
        serde_json::from_slice(&line).map_err(|_| {
            let cause = "its message is cut short, or is from another version of the program";
            io::Error::new(ErrorKind::InvalidData, cause)
        })
    }

    /// Reads exactly this many bytes.
    pub fn receive_bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut limited = (&mut self.0).take(count);
        if limited.read_to_end(&mut bytes).map_err(explained)? as u64 != count {
            return Err(closed());
        }
        Ok(bytes)
    }
}

fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")
}

/// Gives a timeout a clear message, as the system's own does not say that a wait ran out.
fn explained(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            io::Error::new(ErrorKind::TimedOut, "it does not answer")
        }
        _ => error,
    }
}
