//! Runs Z3 in forked processes, so that a deadline and a memory cap hold whatever it does.
//!
//! Forking needs no executable of ours, so this works inside any program. It is safe with threads because the parent
//! never enters Z3, so none of Z3's locks can be held at the fork, and the child uses only Z3, the allocator (which
//! the C library makes safe across a fork) and its socket. A worker serves one script after another until one overruns.

use std::ffi::{CStr, CString};
use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::solver::{Limits, MAX_REPLY, Unknown};

const STACK_BYTES: usize = 64 << 20;
const WATCHER_STACK_BYTES: usize = 256 << 10;
/// Keeps deadlines within what clocks can represent.
const LONGEST: Duration = Duration::from_secs(1 << 28);

static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

struct Worker {
    pid: libc::pid_t,
    /// The process that forked it. If that one forks again, its child must leave the worker alone.
    parent: u32,
    socket: UnixStream,
    memory: u64,
}

pub(crate) fn run(script: &str, limits: Limits) -> Result<String, Unknown> {
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let deadline = Instant::now() + limits.time.min(LONGEST);
    let reused = {
        let mut idle = idle();
        let fits = |worker: &Worker| worker.memory == limits.memory && worker.parent == std::process::id();
        idle.iter().position(fits).map(|index| idle.swap_remove(index))
    };
    let mut worker = match reused {
        Some(worker) => worker,
        None => Worker::start(limits.memory).map_err(|error| Unknown::Failed(format!("cannot start Z3: {error}")))?,
    };
    match worker.ask(script, deadline) {
        Ok(reply) if Unknown::from_reply(&reply) == Unknown::OutOfMemory => Err(Unknown::OutOfMemory),
        Ok(reply) => {
            idle().push(worker);
            Ok(reply)
        }
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => Err(Unknown::Timeout),
        Err(_) => Err(Unknown::Failed("Z3 died, most likely at the memory limit".into())),
    }
}

impl Worker {
    fn start(memory: u64) -> io::Result<Worker> {
        let (socket, theirs) = UnixStream::pair()?;
        let pages = std::fs::read_to_string("/proc/self/statm")
            .ok()
            .and_then(|text| text.split(' ').next()?.parse::<u64>().ok());
        // SAFETY: `sysconf` has no preconditions. For `fork`, see the module's comment; the child never returns.
        let (page_size, pid) = unsafe { (libc::sysconf(libc::_SC_PAGESIZE) as u64, libc::fork()) };
        match pid {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let inherited = pages.map(|pages| pages * page_size + STACK_BYTES as u64);
                let _ = std::panic::catch_unwind(|| stacker::grow(STACK_BYTES, || serve(theirs, inherited, memory)));
                // SAFETY: ends the child without running the parent's exit handlers or flushing its buffers.
                unsafe { libc::_exit(0) }
            }
            _ => Ok(Worker { pid, parent: std::process::id(), socket, memory }),
        }
    }

    fn ask(&mut self, script: &str, deadline: Instant) -> io::Result<String> {
        let left = || {
            Some(deadline.saturating_duration_since(Instant::now()))
                .filter(|left| !left.is_zero())
                .ok_or(ErrorKind::TimedOut)
        };
        self.socket.set_write_timeout(Some(left()?))?;
        self.socket.write_all(&(left()?.as_secs() + 2).to_le_bytes())?;
        send(&mut self.socket, script.as_bytes())?;
        self.socket.set_read_timeout(Some(left()?))?;
        Ok(String::from_utf8_lossy(&receive(&mut self.socket)?).into_owned())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.parent == std::process::id() {
            // SAFETY: the process is our child and has not been waited for, so the id is still its own.
            unsafe {
                libc::kill(self.pid, libc::SIGKILL);
                libc::waitpid(self.pid, std::ptr::null_mut(), 0);
            }
        }
    }
}

fn send(socket: &mut UnixStream, bytes: &[u8]) -> io::Result<()> {
    socket.write_all(&(bytes.len() as u64).to_le_bytes())?;
    socket.write_all(bytes)
}

fn receive_number(socket: &mut UnixStream) -> io::Result<u64> {
    let mut bytes = [0; 8];
    socket.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

fn receive(socket: &mut UnixStream) -> io::Result<Vec<u8>> {
    let length = Some(receive_number(socket)?).filter(|&length| length <= MAX_REPLY).ok_or(ErrorKind::InvalidData)?;
    let mut bytes = vec![0; length as usize];
    socket.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Caps this process's address space, and turns off core dumps.
pub(crate) fn restrict(bytes: u64) {
    for (resource, limit) in [(libc::RLIMIT_AS, bytes as libc::rlim_t), (libc::RLIMIT_CORE, 0)] {
        // SAFETY: the pointer is to a live value. It fails only if the limit is already lower.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
    }
}

/// Closes every inherited file but the socket: a pipe that stayed open here would keep its reader waiting.
fn close_inherited(keep: libc::c_int) {
    // SAFETY: the child owns its copies of these descriptors, and never returns to code that would use them.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, keep + 1, libc::c_uint::MAX, 0) == 0 {
            (0..keep).for_each(|fd| _ = libc::close(fd));
            return;
        }
        let last = libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 1 << 16) as libc::c_int;
        (0..last).filter(|&fd| fd != keep).for_each(|fd| _ = libc::close(fd));
    }
}

/// Ends the process once the other end of a socket is closed, as it is when the parent ends in any way.
fn end_with(socket: libc::c_int) {
    // A thread of the standard library would take locks that another thread may have held at the fork.
    extern "C" fn watch(socket: *mut libc::c_void) -> *mut libc::c_void {
        let mut watched = libc::pollfd { fd: socket.addr() as libc::c_int, events: libc::POLLHUP, revents: 0 };
        // SAFETY: the pointer is to one live value, and `_exit` runs none of the parent's handlers.
        unsafe {
            while libc::poll(&mut watched, 1, -1) < 1 {}
            libc::_exit(0)
        }
    }
    let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the attributes are initialised before they are used, and the thread's argument is only a number.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), WATCHER_STACK_BYTES);
        let argument = std::ptr::without_provenance_mut(socket as usize);
        libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), watch, argument);
    }
}

/// The child's whole life. It ends when the parent closes the socket.
fn serve(mut socket: UnixStream, inherited: Option<u64>, memory: u64) -> io::Result<()> {
    close_inherited(socket.as_raw_fd());
    end_with(socket.as_raw_fd());
    restrict(inherited.map_or(libc::RLIM_INFINITY, |inherited| inherited.saturating_add(memory)));
    z3::set_global_param("memory_max_size", &(memory >> 20).clamp(1, u32::MAX.into()).to_string());
    // SAFETY: restores the default action, which is to end the process.
    unsafe { libc::signal(libc::SIGALRM, libc::SIG_DFL) };
    loop {
        // Making a context takes milliseconds, so it is done while the parent is busy with something else.
        z3::with_z3_config(&z3::Config::new(), || -> io::Result<()> {
            let context = z3::Context::thread_local();
            let seconds = receive_number(&mut socket)?;
            let script = CString::new(receive(&mut socket)?)?;
            // SAFETY: the context and the script outlive the call, and Z3 keeps its reply until the next call. The
            // alarm ends a worker whose parent is stopped.
            let reply = unsafe {
                libc::alarm(seconds as libc::c_uint);
                let reply = z3_sys::Z3_eval_smtlib2_string(context.get_z3_context(), script.as_ptr());
                libc::alarm(0);
                if reply.is_null() { &[] } else { CStr::from_ptr(reply).to_bytes() }
            };
            send(&mut socket, reply)
        })?;
    }
}
