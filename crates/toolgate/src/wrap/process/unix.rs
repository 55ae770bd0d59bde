//! On a terminal the client shares our process group, so the keyboard reaches it directly. Without
//! one it gets a group of its own, so that a signal to ours reaches it once, through us.

use std::{
    ffi::{OsStr, OsString, c_int},
    fs::File,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus, Stdio},
};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};
use signal_hook::{
    consts::{
        SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1,
        SIGUSR2,
    },
    iterator::{SignalsInfo, exfiltrator::WithOrigin},
    low_level::{emulate_default_handler, raise, siginfo::Origin},
};

const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];
const FROM_KEYS: [c_int; 3] = [SIGINT, SIGQUIT, SIGTSTP];

/// Dying of any other signal would leave a core file, or a report of a crash that was not ours.
const DIED_OF_TOO: [c_int; 5] = [SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM];

#[derive(Clone, Copy)]
struct Client {
    id: Pid,
    shares_terminal: bool,
}

/// Ends the client if this process is killed, since the gateway goes with it. It waits on a pipe
/// that only we hold open.
struct Watchdog(Child);

pub fn locate(program: &OsStr) -> OsString {
    program.to_owned()
}

pub fn run(mut command: Command) -> anyhow::Result<ExitStatus> {
    // Under `nohup` the client is to inherit an ignored signal, which a handler would undo.
    let ignored = ignored_signals();
    let wanted = PASSED_ON
        .into_iter()
        .filter(|it| ignored >> (it - 1) & 1 == 0);
    let mut signals = SignalsInfo::<WithOrigin>::new(wanted.chain([SIGCHLD]))?;
    let shares_terminal = File::open("/dev/tty").is_ok();
    if !shares_terminal {
        command.process_group(0);
    }
    let mut child = super::spawn(&mut command)?;
    let client = Client {
        id: Pid::from_child(&child),
        shares_terminal,
    };
    let _watchdog = Watchdog::start(client);
    let mut expects_stop = shares_terminal;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A shell takes the terminal back only when we stop, and a client may stop itself alone.
        if expects_stop && client.has_stopped() {
            drop(raise(SIGSTOP));
            client.send(Signal::CONT);
            expects_stop = shares_terminal;
        }
        for origin in signals.wait().filter(|it| client.has_missed(it)) {
            expects_stop |= origin.signal == SIGTSTP;
            if let Some(signal) = Signal::from_named_raw(origin.signal) {
                client.send(signal);
            }
        }
    }
}

/// A shell tells a death by Ctrl-C from an exit status of 130, and stops a script only for the first.
pub fn exit_like(status: ExitStatus) -> ! {
    let signal = status.signal().unwrap_or(0);
    if DIED_OF_TOO.contains(&signal) {
        drop(emulate_default_handler(signal));
    }
    std::process::exit(status.code().unwrap_or(128 + signal))
}

/// A mask of the signals that this process was told to ignore. Only Linux shows it.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .unwrap_or(0)
}

impl Client {
    /// Whether a signal reached us alone. A second Ctrl-C would make an agent quit.
    fn has_missed(self, origin: &Origin) -> bool {
        // Elsewhere, the terminal's emulator may be named as the sender of a key's signal.
        let is_from_a_process = cfg!(target_os = "linux") && origin.process.is_some();
        let is_from_a_key =
            self.shares_terminal && FROM_KEYS.contains(&origin.signal) && !is_from_a_process;
        origin.signal != SIGCHLD && !is_from_a_key
    }

    fn send(self, signal: Signal) {
        // It fails only if the client has just ended, which the next wait shows.
        let _ = match self.shares_terminal {
            true => kill_process(self.id, signal),
            false => kill_process_group(self.id, signal),
        };
    }

    fn has_stopped(self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        matches!(waitid(WaitId::Pid(self.id), options), Ok(Some(status)) if status.stopped())
    }
}

impl Watchdog {
    fn start(client: Client) -> Option<Watchdog> {
        let id = client.id.as_raw_nonzero().get();
        let target = if client.shares_terminal { id } else { -id };
        let script = r#"read -r line; kill -s TERM -- "$1"; kill -s CONT -- "$1""#;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script, "toolgate-watchdog", &target.to_string()]);
        shell.env_clear().process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.spawn().ok().map(Watchdog)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}
