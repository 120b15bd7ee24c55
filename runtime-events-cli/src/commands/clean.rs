//! `rte clean`

use std::fs;
use std::io::{self, Write};

use runtime_events::tools::FileId;

use crate::failure::{ExitCode, Result, reason};
use crate::input::{FolderArgs, RingFile};
use crate::os;
use crate::term::units::{bytes, counted};
use crate::term::{Escaped, Output, notice, process_title};

pub const EXAMPLES: &str = "\
Examples:
  rte clean --dry-run   List what would be removed
  rte clean             Remove those files; recordings and running processes' files stay
  rte clean 4711        Only the file that one process left";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folders: FolderArgs,

    /// Only list what would be removed
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut dead = args.folders.ring_files()?;
    dead.retain(|file| !file.status.alive);
    let mut status = ExitCode::SUCCESS;
    if dead.is_empty() {
        notice::note("found no file of a process that has ended");
        return Ok(status);
    }
    if !args.dry_run {
        dead.retain(|file| {
            remove(file).unwrap_or_else(|error| {
                let (path, reason) = (file.info.path.display(), reason(&error));
                let next_step = os::shell::TO_REMOVE;
                notice::error(format_args!("cannot remove `{path}`: {reason}; {next_step}"));
                status = ExitCode::FAILURE;
                false
            })
        });
    }

    let mut out = Output::stdout();
    let verb = if args.dry_run { "would remove" } else { "removed" };
    for RingFile { info, .. } in &dead {
        let process = process_title(&info.program, info.pid);
        writeln!(out, "{verb} {}, left by {}", Escaped(info.path.display()), Escaped(process))?;
    }
    let size = bytes(dead.iter().map(|file| file.stored_bytes).sum());
    writeln!(out, "{verb} {}, {size} in all", counted(dead.len() as u64, "file"))?;
    out.finish()?;
    Ok(status)
}

/// Removes the file, unless it is gone or a new process with the same pid has replaced it.
fn remove(file: &RingFile) -> io::Result<bool> {
    let is_same = FileId::at(&file.info.path) == Some(file.id);
    if is_same {
        fs::remove_file(&file.info.path)?;
    }
    Ok(is_same)
}
