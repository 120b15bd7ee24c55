//! A program in a pseudo-terminal, with a terminal emulator at the other end.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::wait_until;

/// Opens a pseudo-terminal. Returns the master side, and the slave side for a child process.
pub fn open_terminal() -> (File, File) {
    // `openpty` would leave both open on exec, and so leak them to another test's child.
    let open = |path: &str| {
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    static PTSNAME_LOCK: Mutex<()> = Mutex::new(());
    let (screen, _lock) = (open("/dev/ptmx"), PTSNAME_LOCK.lock().unwrap());
    let master = screen.as_raw_fd();
    // SAFETY: `master` is open. The name is valid until the next `ptsname`, which the lock delays.
    let name = unsafe {
        assert_eq!((libc::grantpt(master), libc::unlockpt(master)), (0, 0));
        CStr::from_ptr(NonNull::new(libc::ptsname(master)).unwrap().as_ptr())
    };
    (screen, open(name.to_str().unwrap()))
}

/// A terminal, by default of 24 rows and 100 columns. Its program is killed when it is dropped.
pub struct Terminal {
    child: Child,
    master: File,
    emulator: Arc<Mutex<vt100::Parser>>,
    reading: JoinHandle<()>,
    modes_before: [libc::tcflag_t; 3],
}

impl Terminal {
    /// Starts a command as the terminal's foreground job.
    pub fn run(command: &mut Command) -> Self {
        Self::of_kind(command, "xterm", 24, 100)
    }

    /// Like [`run`](Self::run), with this `TERM` and size.
    pub fn of_kind(command: &mut Command, term: &str, rows: u16, columns: u16) -> Self {
        let (master, slave) = open_terminal();
        set_size(&master, rows, columns);
        let modes_before = modes(&master);
        let stream = || slave.try_clone().unwrap();
        command.env("TERM", term).stdin(stream()).stdout(stream()).stderr(stream());
        // SAFETY: these calls are safe between fork and exec, and touch no memory.
        unsafe {
            command.pre_exec(|| {
                // The tests may run under `nohup`.
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                match (libc::setsid(), libc::ioctl(0, libc::TIOCSCTTY as _, 0)) {
                    (-1, _) | (_, -1) => Err(io::Error::last_os_error()),
                    _ => Ok(()),
                }
            })
        };
        let child = command.spawn().unwrap();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

        let emulator = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (mut output, screen) = (master.try_clone().unwrap(), Arc::clone(&emulator));
        let reading = thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                screen.lock().unwrap().process(&bytes[..length]);
            }
        });
        Self { child, master, emulator, reading, modes_before }
    }

    /// The text on the screen.
    pub fn text(&self) -> String {
        let emulator = self.emulator.lock().unwrap();
        let rows = emulator.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned());
        rows.collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// The rows whose line went on in the next row.
    pub fn overflowing_rows(&self) -> Vec<String> {
        let emulator = self.emulator.lock().unwrap();
        let rows = (0..).zip(emulator.screen().rows(0, u16::MAX));
        rows.filter(|(row, _)| emulator.screen().row_wrapped(*row)).map(|(_, text)| text).collect()
    }

    /// Waits until the screen shows all of these at once.
    #[track_caller]
    pub fn wait_for(&self, phrases: &[&str]) {
        let mut shown = String::new();
        wait_until(&format!("the screen showed {phrases:?}"), || {
            let text = self.text();
            if mem::replace(&mut shown, text) != shown {
                println!("{shown}\n-----");
            }
            phrases.iter().all(|phrase| shown.contains(phrase))
        });
    }

    /// Sends keystrokes.
    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Resizes the terminal, which sends SIGWINCH to the program.
    pub fn resize(&mut self, rows: u16, columns: u16) {
        self.emulator.lock().unwrap().screen_mut().set_size(rows, columns);
        set_size(&self.master, rows, columns);
    }

    /// Sends a signal, such as `libc::SIGTERM`.
    pub fn signal(&mut self, signal: i32) {
        super::running::send_signal(&mut self.child, signal);
    }

    /// Waits until the program has exited and all its output is shown. Returns its exit status.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        wait_until("the terminal was closed", || self.reading.is_finished());
        self.child.wait().unwrap().code()
    }

    /// Whether the modes, the screen and the cursor are as a shell expects them.
    pub fn is_restored(&self) -> bool {
        let emulator = self.emulator.lock().unwrap();
        let is_full_screen =
            emulator.screen().alternate_screen() || emulator.screen().hide_cursor();
        !is_full_screen && modes(&self.master) == self.modes_before
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn set_size(master: &File, ws_row: u16, ws_col: u16) {
    let size = libc::winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request reads one `winsize`.
    assert_eq!(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &size) }, 0);
}

fn modes(master: &File) -> [libc::tcflag_t; 3] {
    // SAFETY: zeros are a valid `termios`, which the call fills in.
    unsafe {
        let mut modes: libc::termios = mem::zeroed();
        assert_eq!(libc::tcgetattr(master.as_raw_fd(), &mut modes), 0);
        [modes.c_iflag, modes.c_oflag, modes.c_lflag]
    }
}
