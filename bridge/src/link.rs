//! The worker's end of the socket, and its tie to the server's life.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};

use digline_protocol::{Reply, Request};
use pyo3::Python;
use rustix::process::{Signal, kill_current_process_group};

#[derive(Clone)]
pub struct Link {
    socket: Arc<Mutex<UnixStream>>,
    requests: Arc<Mutex<Receiver<Request>>>,
}

impl Link {
    /// Takes the socket off stdin, where project code and its children would find it.
    pub fn open() -> io::Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        let incoming = BufReader::new(socket.try_clone()?);
        let (sender, requests) = mpsc::channel();
        // This thread never needs the GIL, so the worker and its children end as soon as the
        // server hangs up or dies, whatever Python is doing.
        std::thread::spawn(move || {
            for line in incoming.lines().map_while(Result::ok) {
                let Ok(request) = serde_json::from_str(&line) else { break };
                let _ = sender.send(request);
            }
            let _ = kill_current_process_group(Signal::KILL);
        });
        Ok(Self { socket: Arc::new(Mutex::new(socket)), requests: Arc::new(Mutex::new(requests)) })
    }

    pub fn receive(&self, py: Python<'_>) -> Option<Request> {
        py.detach(|| self.requests.lock().ok()?.recv().ok())
    }

    /// A failed write means that the server has gone, which the reading thread acts on.
    pub fn send(&self, reply: &Reply) {
        if let (Ok(mut line), Ok(mut socket)) = (serde_json::to_vec(reply), self.socket.lock()) {
            line.push(b'\n');
            let _ = socket.write_all(&line);
        }
    }
}

/// If a suite closed descriptor 1, the journal would be opened there and `print` would corrupt it.
pub fn restore_stdout() {
    if rustix::io::fcntl_getfd(io::stdout()).is_err() {
        let _ = rustix::stdio::dup2_stdout(io::stderr());
    }
}
