//! Solvers, their limits and their answers.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::model::Model;

/// The most of a solver's output that is read.
pub(crate) const MAX_REPLY: u64 = 1 << 28;

/// What one run of a solver may use. The operating system enforces both, whatever the solver does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time.
    pub time: Duration,
    /// Bytes of memory.
    pub memory: u64,
}

impl Default for Limits {
    /// 30 seconds and 2 GiB.
    fn default() -> Self {
        Limits { time: Duration::from_secs(30), memory: 2 << 30 }
    }
}

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unknown {
    /// The time ran out.
    #[error("the time limit was reached")]
    Timeout,
    /// The memory ran out.
    #[error("the solver reached the memory limit")]
    OutOfMemory,
    /// The query was not handed to the solver.
    #[error("the query is too large to encode")]
    TooLarge,
    /// The solver answered `unknown`.
    #[error("the solver gave up")]
    GaveUp,
    /// The solver could not be run, crashed, or said something else.
    #[error("the solver failed: {0}")]
    Failed(String),
}

impl Unknown {
    pub(crate) fn from_reply(reply: &str) -> Unknown {
        match reply.lines().map(str::trim).find(|line| !line.is_empty()) {
            _ if ["out of memory", "max. memory", "memout", "bad_alloc"].iter().any(|sign| reply.contains(sign)) => {
                Unknown::OutOfMemory
            }
            Some("unknown") => Unknown::GaveUp,
            Some(line) => Unknown::Failed(format!("it said `{}`", line.chars().take(200).collect::<String>())),
            None => Unknown::Failed("it said nothing".into()),
        }
    }
}

/// A solver's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// This state satisfies the script.
    Sat(Model),
    /// No state does.
    Unsat,
    /// There is no answer.
    Unknown(Unknown),
}

/// Who answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    /// The Z3 library that this program is linked with.
    #[default]
    Z3,
    /// A program and its arguments. It reads SMT-LIB on standard input.
    Command(Vec<String>),
}

fn z3_numbers() -> [u32; 3] {
    let [mut major, mut minor, mut patch, mut revision] = [0; 4];
    // SAFETY: the function only writes through these four pointers, and touches no state of Z3.
    unsafe { z3_sys::Z3_get_version(&mut major, &mut minor, &mut patch, &mut revision) };
    [major, minor, patch]
}

/// The version of the Z3 library in use, such as `5.5.0`.
pub fn z3_version() -> String {
    z3_numbers().map(|number| number.to_string()).join(".")
}

/// Whether the Z3 library is at least 4.13.3. Older ones work, but time out on much more.
pub fn z3_is_supported() -> bool {
    z3_numbers() >= [4, 13, 3]
}

impl Solver {
    /// Its name and version, as far as it will tell.
    pub fn describe(&self) -> String {
        let Solver::Command(words) = self else { return format!("Z3 {}", z3_version()) };
        let reply = self.run("(get-info :version)\n", Limits { time: Duration::from_secs(5), ..Limits::default() });
        let version = reply
            .ok()
            .filter(|reply| reply.contains(":version"))
            .and_then(|reply| Some(reply.split('"').nth(1)?.to_owned()));
        format!("`{}` {}", words.join(" "), version.as_deref().unwrap_or("of unknown version"))
    }

    /// Runs an SMT-LIB script and gives what the solver printed.
    pub fn run(&self, script: &str, limits: Limits) -> Result<String, Unknown> {
        match self {
            _ if limits.time.is_zero() => Err(Unknown::Timeout),
            Solver::Z3 => crate::worker::run(script, limits),
            Solver::Command(words) => run_command(words, script, limits),
        }
    }
}

/// A process group that ends when this is dropped, or when this program ends in any way.
struct Group(Child);

impl Group {
    /// Its leader waits for the end of its input, which only this program holds open, and then kills the group.
    fn new() -> std::io::Result<Group> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read line; kill -s KILL 0"]).process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Group)
    }

    fn id(&self) -> libc::pid_t {
        self.0.id() as libc::pid_t
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the leader has not been waited for, so the id is still its own.
        unsafe { libc::kill(-self.id(), libc::SIGKILL) };
        let _ = self.0.wait();
    }
}

fn run_command(words: &[String], script: &str, limits: Limits) -> Result<String, Unknown> {
    let (program, args) = words.split_first().ok_or_else(|| Unknown::Failed("its command is empty".into()))?;
    let group = Group::new().map_err(|error| Unknown::Failed(format!("cannot run `/bin/sh`: {error}")))?;
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(group.id());
    let seconds = limits.time.as_secs().saturating_add(2);
    // SAFETY: between fork and exec the closure makes only system calls, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            crate::worker::restrict(limits.memory);
            libc::alarm(seconds.try_into().unwrap_or(0));
            Ok(())
        })
    };
    let mut child = command.spawn().map_err(|error| Unknown::Failed(format!("cannot run `{program}`: {error}")))?;
    let (input, output, script) = (child.stdin.take(), child.stdout.take(), format!("{script}(exit)\n"));
    // A solver that stops reading early has its say in its output.
    std::thread::spawn(move || input.map(|mut input| input.write_all(script.as_bytes())));
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut reply = Vec::new();
        let _ = output.map(|output| output.take(MAX_REPLY).read_to_end(&mut reply));
        sender.send(reply)
    });
    let reply = receiver.recv_timeout(limits.time);
    drop(group);
    // It may have left the group.
    let _ = child.kill();
    let _ = child.wait();
    reply.map(|reply| String::from_utf8_lossy(&reply).into_owned()).map_err(|_| Unknown::Timeout)
}
