//! The real nginx, on loopback, with the configuration that we ship and certificates made for it.

use super::pretend::socket_of;
use crate::program::command;
use crate::script::until;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use tempfile::TempDir;

const SAMPLE: &str = include_str!("../../../packaging/samples/nginx.conf");

pub struct Nginx {
    pub child: Child,
    folder: TempDir,
    pub url: String,
}

fn openssl(folder: &Path, words: &str) {
    let mut command = Command::new("openssl");
    let output = command
        .current_dir(folder)
        .args(words.split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Makes `authority.pem`, and with it `fullchain.pem` and `privkey.pem` for this name.
fn make_certificates(folder: &Path, name: &str, days: i32) {
    let new_key = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    openssl(
        folder,
        &format!("{new_key} -x509 -subj /CN=authority -keyout authority.key -out authority.pem"),
    );
    openssl(
        folder,
        &format!(
            "{new_key} -subj /CN=relay -addext subjectAltName={name} -keyout privkey.pem -out request.pem"
        ),
    );
    openssl(
        folder,
        &format!(
            "x509 -req -in request.pem -copy_extensions copy -CA authority.pem -CAkey authority.key \
         -days {days} -out fullchain.pem"
        ),
    );
}

impl Nginx {
    /// Before the relay at this URL, with a good certificate.
    pub fn before(relay: &str) -> Self {
        Self::with_certificate(relay, "IP:127.0.0.1", 2)
    }

    /// The certificate is for this name, and ends in so many days.
    pub fn with_certificate(relay: &str, name: &str, days: i32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        make_certificates(folder.path(), name, days);
        let socket = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let here = folder.path().display().to_string();
        let kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = kinds
            .map(|kind| format!("{kind}_temp_path {here}/{kind};"))
            .concat();
        // Only places change, and it stays one process that needs no privilege.
        let mut text = SAMPLE.to_owned();
        for (old, new) in [
            (
                "user www-data;",
                "user root; daemon off; master_process off;".to_owned(),
            ),
            ("/run", here.clone()),
            ("/var/log/nginx", here.clone()),
            ("/etc/letsencrypt/live/relay.example.org", here.clone()),
            ("http {", format!("http {{ {temporary}")),
            (
                "server 127.0.0.1:9790",
                format!("server {}", socket_of(relay)),
            ),
            ("listen 443", format!("listen {socket}")),
            ("listen [::]:443", "# listen".to_owned()),
        ] {
            assert!(text.contains(old), "{old}");
            text = text.replace(old, &new);
        }
        let file = folder.path().join("nginx.conf");
        std::fs::write(&file, text).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        let mut child = command
            .args(["-e", "stderr", "-c"])
            .arg(file)
            .spawn()
            .unwrap();
        until(|| {
            assert!(child.try_wait().unwrap().is_none(), "nginx has ended");
            TcpStream::connect(socket).is_ok()
        });
        let url = format!("https://{socket}");
        Self { child, folder, url }
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("authority.pem")
    }

    /// `mine` for this proxy, on a system that trusts its authority.
    pub fn mine(&self, flags: &str) -> Command {
        let mut command = command(&format!("mine --node {} {flags}", self.url));
        command.env("SSL_CERT_FILE", self.authority());
        command
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
