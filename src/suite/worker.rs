//! One worker process, from its start to the death of its whole process group.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use digline_protocol::{Reply, Request};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::wall::{self, Keys, Wall};
use crate::refusal::{Result, refusal};
use crate::runtime::{self, Interpreter};

const BOOTSTRAP: &str = include_str!("bootstrap.py");
const LONGEST_REPLY: u64 = 256 << 20;
/// How long project code gets to clean up after the worker's last reply.
pub const GRACE: Duration = Duration::from_secs(2);

pub struct Worker {
    pub interpreter: Interpreter,
    pub wall: Wall,
    /// There if the wall stands. Otherwise the audit hook is the only guard.
    keys: Option<Keys>,
    child: Child,
    status: Option<ExitStatus>,
    socket: BufReader<UnixStream>,
}

/// Why there is no reply.
pub enum Lost {
    TimedOut,
    Ended(Option<ExitStatus>),
}

impl Worker {
    pub fn start(interpreter: Interpreter, root: &Path, wall: Wall) -> Result<Self> {
        let bridge = runtime::bridge()?;
        let spawn = |mut command: Command| -> io::Result<(Child, UnixStream)> {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(Duration::from_millis(100)))?;
            command.args(["-c", BOOTSTRAP]).args(bridge.parent()).current_dir(root);
            // Our stdout is the protocol, so what project code prints goes to stderr.
            command.stdin(OwnedFd::from(theirs)).stdout(io::stderr());
            // SAFETY: `setsid` is one system call.
            unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
            Ok((command.spawn()?, ours))
        };
        let mut enclosed = interpreter.command();
        let walled = wall.store().and_then(|store| {
            wall::enclose(store, &mut enclosed).and_then(|()| spawn(enclosed)).ok()
        });
        let keys = walled.as_ref().and_then(|(child, _)| Keys::of(child).ok());
        let (child, socket) =
            walled.map_or_else(|| spawn(interpreter.command()), Ok).map_err(|error| {
                refusal!(
                    "cannot start {}: {error}. Run `digline-mcp doctor`.",
                    interpreter.python.display()
                )
            })?;
        Ok(Self { interpreter, wall, keys, child, status: None, socket: BufReader::new(socket) })
    }

    pub fn is_walled(&self) -> bool {
        self.keys.is_some()
    }

    pub fn open_wall(&self, folder: &Path) -> io::Result<()> {
        self.keys.as_ref().map_or(Ok(()), |keys| keys.open(folder))
    }

    /// A worker that cannot be written to shows as lost at the next `receive`.
    pub fn send(&mut self, request: &Request) {
        if let Ok(line) = serde_json::to_string(request) {
            let _ = self.socket.get_mut().write_all((line + "\n").as_bytes());
        }
    }

    pub fn receive(&mut self, deadline: Option<Instant>) -> Result<Reply, Lost> {
        let mut line = Vec::new();
        loop {
            // Asked before the read, so that a last reply is never missed. The socket alone does
            // not tell, since a forked child may hold it open.
            let had_exited = self.has_exited();
            let room = LONGEST_REPLY - line.len() as u64;
            match self.socket.by_ref().take(room).read_until(b'\n', &mut line) {
                Err(error) if error.kind() == ErrorKind::WouldBlock && !had_exited => {}
                _ => return serde_json::from_slice(&line).map_err(|_| Lost::Ended(self.kill())),
            }
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                self.kill();
                return Err(Lost::TimedOut);
            }
        }
    }

    /// A handle whose shutdown ends the worker at once.
    pub fn lifeline(&self) -> io::Result<UnixStream> {
        self.socket.get_ref().try_clone()
    }

    /// Lets the worker end by itself, then ends whatever it left behind.
    pub fn finish(&mut self) {
        self.send(&Request::Finish);
        let _ = self.receive(Some(Instant::now() + GRACE));
        self.kill();
    }

    /// Leaves the process unreaped, so that its id stays ours until `kill`.
    pub fn has_exited(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(
            rustix::process::waitid(WaitId::Pid(Pid::from_child(&self.child)), peek),
            Ok(None)
        )
    }

    fn kill(&mut self) -> Option<ExitStatus> {
        if self.status.is_none() {
            let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            self.status = self.child.wait().ok();
        }
        self.status
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

impl fmt::Display for Lost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut => {
                formatter.write_str("did not answer within --load-timeout, and was stopped")
            }
            Self::Ended(Some(status)) => write!(formatter, "ended without an answer ({status})"),
            Self::Ended(None) => formatter.write_str("ended without an answer"),
        }
    }
}
