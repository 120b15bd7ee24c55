//! Finds the build that a process ran. Any file with its build id will do, and no other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use runtime_events::tools::{Binary, ProcessInfo};

use super::elf::{Elf, Refusal};
use super::unnamed::Cause;

/// Bounds the memory that a recording of many builds can ask for.
const MAX_BUILDS: usize = 64;

#[derive(Default)]
pub(super) struct Binaries {
    by_build_id: HashMap<Vec<u8>, Elf>,
    /// By pid too, since one process of a build may still run when another has ended.
    failures: HashMap<(u32, Binary), Cause>,
}

impl Binaries {
    pub(super) fn of(&mut self, info: &ProcessInfo) -> Result<&Elf, Cause> {
        let binary = info.binary.as_ref().ok_or(Cause::NoStacksFeature)?;
        if !self.by_build_id.contains_key(&binary.build_id) {
            let process = (info.pid, binary.clone());
            if let Some(cause) = self.failures.get(&process) {
                return Err(cause.clone());
            }
            let elf = find(info, binary).inspect_err(|cause| {
                self.failures.insert(process, cause.clone());
            })?;
            if self.by_build_id.len() == MAX_BUILDS {
                self.by_build_id.clear();
            }
            self.by_build_id.insert(binary.build_id.clone(), elf);
        }
        Ok(&self.by_build_id[&binary.build_id])
    }
}

fn find(info: &ProcessInfo, binary: &Binary) -> Result<Elf, Cause> {
    // A rebuild keeps the path, and a wrong name is worse than none.
    if binary.build_id.is_empty() {
        return Err(Cause::NoBuildId);
    }
    let copy = binary.path.file_name().map(|name| info.path.with_file_name(name));
    let places = [binary.path.clone()].into_iter().chain(copy.clone());
    let places = places.chain(through_process(info, binary)).chain(debug_file(binary));
    let mut refusals = Vec::new();
    for place in places {
        match Elf::load(&place, binary) {
            Ok(elf) => return Ok(elf),
            Err(refusal) => refusals.push(refusal),
        }
    }
    let (path, copy) = (binary.path.clone(), copy.ok_or(Cause::NoPath)?);
    if refusals.iter().any(|refusal| matches!(refusal, Refusal::Stripped)) {
        return Err(Cause::Stripped { path, copy });
    }
    Err(Cause::NotFound { path, reason: refusals[0].to_string(), copy })
}

/// The executable of a running process, even if its file was replaced, and the path in its own
/// mount namespace.
fn through_process(info: &ProcessInfo, binary: &Binary) -> [PathBuf; 2] {
    // A container's ring file is opened under `/proc/PID`, which has the pid that we know it by.
    let in_proc = info.path.strip_prefix("/proc").ok();
    let our_pid = in_proc.and_then(|rest| rest.iter().next()?.to_str()?.parse().ok());
    let process = Path::new("/proc").join(our_pid.unwrap_or(info.pid).to_string());
    let relative = binary.path.strip_prefix("/").unwrap_or(&binary.path);
    [process.join("exe"), process.join("root").join(relative)]
}

/// Where distributions install a stripped binary's symbols.
fn debug_file(binary: &Binary) -> Option<PathBuf> {
    let (first, rest) = binary.build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug").into())
}
