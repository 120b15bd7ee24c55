//! The file named by `-o`, written so that a failure leaves the earlier file of that name intact.
//!
//! Output goes to a file without a name, which the system removes however `rte` ends. Publishing
//! gives it the output's name. Pipes, devices and descriptors are written directly.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, mem};

use crate::os;

/// How long a growing output must be written without a failure before it replaces an earlier file.
const TRIAL_PERIOD: Duration = Duration::from_secs(1);
/// Linux follows no more symbolic links than this.
const MAX_LINKS: usize = 40;

/// How the input is read, which decides whether an incomplete output may be published.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The input is read once. An interrupt leaves the result incomplete.
    Fixed,
    /// The input is followed, but its processes have ended.
    Ended,
    /// The input is followed, and may never end.
    Live,
}

pub struct OutputFile {
    file: File,
    /// `None` once `file` is the output itself.
    target: Option<Target>,
}

struct Target {
    /// Not a symbolic link.
    path: PathBuf,
    /// The file that `path` named when the command began.
    earlier: Option<File>,
    source: Source,
    opened: Instant,
}

impl OutputFile {
    pub fn open(path: &Path, source: Source) -> io::Result<Self> {
        if os::is_device_name(path) {
            return File::options().write(true).open(path).map(Self::direct);
        }
        let found = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let is_special = found.as_ref().is_some_and(|file| !file.is_file());
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        let Some(path) = replaceable_path(path).filter(|_| !is_special) else {
            // Appending keeps what a shell's `>>` left in the file behind `/dev/stdout`.
            return options.append(!is_special).open(path).map(Self::direct);
        };
        // Opening the earlier file checks its permissions, which a rename would ignore.
        let earlier = found.map(|_| options.open(&path)).transpose()?;
        let mut file = tempfile::tempfile_in(folder_of(&path));
        if earlier.is_some() {
            // A file may be writable although its folder is not.
            for folder in
                [env::temp_dir()].into_iter().chain(runtime_events::tools::memory_folder())
            {
                file = file.or_else(|error| tempfile::tempfile_in(folder).map_err(|_| error));
            }
        }
        let target = Target { path, earlier, source, opened: Instant::now() };
        Ok(Self { file: file?, target: Some(target) })
    }

    /// Writes straight to `file`.
    pub fn direct(file: File) -> Self {
        Self { file, target: None }
    }

    /// Whether what has been written can be read under the output's name.
    pub fn is_published(&self) -> bool {
        self.target.is_none()
    }

    /// Publishes an output that is still growing, if the input is followed. An earlier file gives
    /// way only if the output might otherwise never appear.
    pub fn publish_early(&mut self) -> io::Result<()> {
        let is_due = self.target.as_ref().is_some_and(|target| match target.source {
            Source::Fixed => false,
            Source::Ended => target.earlier.is_none(),
            Source::Live => target.earlier.is_none() || target.opened.elapsed() >= TRIAL_PERIOD,
        });
        if is_due { self.publish() } else { Ok(()) }
    }

    /// Puts what has been written under the output's name. Later writes extend it there.
    pub fn publish(&mut self) -> io::Result<()> {
        let Some(target) = &mut self.target else { return Ok(()) };
        if target.earlier.is_some() {
            if target.source == Source::Fixed && os::interrupts() > 0 {
                return Err(ErrorKind::Interrupted.into());
            }
            // Some file systems report a full disk only now.
            self.file.sync_data()?;
        }
        match (target.rename(&mut self.file), &mut target.earlier) {
            (Ok(renamed), _) => self.file = renamed,
            (Err(_), Some(earlier)) => {
                overwrite(earlier, &mut self.file)?;
                mem::swap(&mut self.file, earlier);
            }
            (Err(error), None) => return Err(error),
        }
        self.target = None;
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Target {
    /// Moves `content` to the path in one step, and returns the file that is then there. Fails if
    /// that would change the earlier file's owner or mode, or part it from its other names.
    fn rename(&self, content: &mut File) -> io::Result<File> {
        let earlier = self.earlier.as_ref().map(File::metadata).transpose()?;
        let inherit =
            |file: &File| earlier.iter().try_for_each(|old| os::inherit_identity(old, file));
        inherit(content)?;
        let (mut names, folder) = (tempfile::Builder::new(), folder_of(&self.path));
        names.prefix(".rte-");
        let linked = names.make_in(folder, |name| {
            let file = content.try_clone()?;
            os::link_unnamed(&file, name).map(|()| file)
        });
        let named = linked.or_else(|_| {
            let mut copy = names.make_in(folder, |name| File::create_new(name))?;
            inherit(copy.as_file())?;
            content.rewind()?;
            io::copy(content, copy.as_file_mut())?;
            copy.as_file().sync_data().map(|()| copy)
        })?;
        Ok(named.persist(&self.path)?)
    }
}

/// Copies `content` over `file`. The part that needs new space goes first, so that a full disk
/// fails the copy while it can still be undone.
fn overwrite(file: &mut File, content: &mut File) -> io::Result<()> {
    let (old_bytes, new_bytes) = (file.metadata()?.len(), content.metadata()?.len());
    let mut copy = |file: &mut File, start, bytes| {
        file.seek(SeekFrom::Start(start))?;
        content.seek(SeekFrom::Start(start))?;
        io::copy(&mut Read::take(&mut *content, bytes), file)
    };
    copy(file, old_bytes, u64::MAX).inspect_err(|_| _ = file.set_len(old_bytes))?;
    copy(file, 0, old_bytes)?;
    file.set_len(new_bytes)?;
    file.seek(SeekFrom::End(0)).map(drop)
}

/// Follows symbolic links, even to a file that does not exist yet. Returns `None` if `path` leads
/// to a descriptor, or has the form of a folder's name.
fn replaceable_path(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..=MAX_LINKS {
        let name = path.file_name()?.as_encoded_bytes();
        let is_folder = !path.as_os_str().as_encoded_bytes().ends_with(name);
        if is_folder || os::holds_descriptors(folder_of(&path)) {
            return None;
        }
        match fs::read_link(&path) {
            Ok(next) => path = folder_of(&path).join(next),
            Err(_) => return Some(path),
        }
    }
    None
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
