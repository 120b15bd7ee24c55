//! The ways to give a cursor its input: a pid, a file, or a program to launch.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use super::Cursor;
use crate::Error;
use crate::consumer::process::clock::ReaderClock;
use crate::consumer::process::discover::wait_for_files;
use crate::consumer::process::launch::Launched;
use crate::consumer::reader::open_files::Reader;

impl Cursor {
    /// Opens all the ring files that a Rust or OCaml process has now, wherever they are. If the
    /// process has ended, looks for its files in `RUNTIME_EVENTS_DIR` and the default folder.
    ///
    /// # Errors
    ///
    /// Fails if there is no such process, it is not recording, or its files cannot be read.
    #[cfg_attr(on_demand, inline)]
    pub fn attach(pid: u32) -> Result<Self, Error> {
        Self::new(|reader| reader.add_pid(pid))
    }

    /// Like [`attach`](Self::attach), but waits up to `timeout` for the process to start recording.
    ///
    /// A process removes its ring file at a clean exit, so a short-lived one may be missed. To miss
    /// nothing, [`launch`](Self::launch) it.
    ///
    /// # Errors
    ///
    /// Fails with [`NotFound`](crate::ErrorKind::NotFound) if the process is still not recording
    /// after `timeout`, or as soon as it has ended and left no file. Fails at once if its files
    /// cannot be read.
    #[cfg_attr(on_demand, inline)]
    pub fn attach_timeout(pid: u32, timeout: Duration) -> Result<Self, Error> {
        let files = wait_for_files(pid, timeout)?;
        Self::new(|reader| files.iter().try_for_each(|path| reader.add_file(path, Some(pid))))
    }

    /// Opens a ring file or, with the feature `recordings`, a `.rte` recording.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened, is of neither kind, has a damaged header or has an
    /// unsupported version. Waits up to two seconds for a file that is still being created.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(|reader| reader.add(path.as_ref()))
    }

    /// Starts `command` with recording on, and returns at once with the child and a cursor for it
    /// and its descendants. The cursor has their records from the first, however soon they exit.
    ///
    /// The program records in a temporary folder, which is removed with the cursor. Its rings hold
    /// up to 64 MiB each, unless `RUNTIME_EVENTS_RING_SIZE` is set. The child is yours to wait for
    /// or kill.
    ///
    /// The cursor is finished once the child and its descendants have ended. But when the child has
    /// ended and nothing records, a descendant has only two seconds to start recording. After that
    /// the cursor finishes without it, and says so in [`warnings`](Self::warnings). Descendants are
    /// found by their environment in `/proc`, so one that hides or overwrites it is read only if it
    /// starts to record while the cursor waits for another. Without `/proc`, as on macOS and
    /// Windows, the wait is always 250 ms.
    ///
    /// ```no_run
    /// use std::process::Command;
    /// use runtime_events::Cursor;
    ///
    /// let (mut child, cursor) = Cursor::launch(Command::new("./app").arg("serve"))?;
    /// for record in cursor.ordered().follow() {
    ///     println!("{}", record?.name());
    /// }
    /// println!("{}", child.wait()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the folder cannot be created or the program cannot be run. If neither it nor a
    /// descendant records, one read fails with [`NotFound`](crate::ErrorKind::NotFound).
    #[cfg_attr(on_demand, inline)]
    pub fn launch(command: &mut Command) -> Result<(Child, Self), Error> {
        let (child, launched) = Launched::start(command)?;
        let mut cursor = Self::empty(ReaderClock::Own);
        cursor.reader.launched = Some(launched);
        Ok((child, cursor))
    }

    /// Adds another process, from its oldest record. A file that is already open is not read twice.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`attach`](Self::attach). The cursor remains usable.
    #[cfg_attr(on_demand, inline)]
    pub fn also_attach(&mut self, pid: u32) -> Result<(), Error> {
        self.abandon_pass();
        self.reader.add_pid(pid)
    }

    /// Adds another ring file or recording. A file that is already open is not read twice.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`open`](Self::open). The cursor remains usable.
    pub fn also_open(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.abandon_pass();
        self.reader.add(path.as_ref())
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn of_ring_file(
        path: &Path,
        file: File,
        only_ring: Option<usize>,
    ) -> Result<Self, Error> {
        Self::new(|reader| reader.add_ring_file(path, file, None, only_ring))
    }

    fn new(add: impl FnOnce(&mut Reader) -> Result<(), Error>) -> Result<Self, Error> {
        let mut cursor = Self::empty(ReaderClock::Own);
        add(&mut cursor.reader)?;
        Ok(cursor)
    }
}
