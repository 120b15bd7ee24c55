//! Finding the right binary, and refusing any other.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use runtime_events::tools::{ProcessInfo, native_frames};
use runtime_events_analysis::symbols::{NativeFrame, Symbols};

use crate::own_process;

const NO_SUCH_PID: u32 = u32::MAX;

/// One frame, and the line that it is on.
#[inline(never)]
fn here() -> ([u32; 1], u32) {
    let mut frames = [0];
    let line = black_box((native_frames(0, &mut frames), line!())).1;
    (frames, line)
}

/// This process, as if it had run from `folder/app` and ended.
fn ended_in(folder: &Path) -> ProcessInfo {
    let mut info = ProcessInfo { pid: NO_SUCH_PID, ..own_process() };
    info.path = folder.join("saved/run.rte");
    info.binary.as_mut().unwrap().path = folder.join("app");
    info
}

fn name(info: &ProcessInfo) -> Result<String, String> {
    let frames = Symbols::default().name(info, &here().0).map_err(|error| error.to_string())?;
    Ok(frames.last().unwrap().function.clone())
}

#[track_caller]
fn assert_unnamed(info: &ProcessInfo, cause: &str) {
    let message = name(info).unwrap_err();
    assert!(message.contains(cause) && message.contains("; "), "{message}");
}

fn own_binary() -> Vec<u8> {
    fs::read(own_process().binary.unwrap().path).unwrap()
}

#[test]
fn a_frame_has_its_function_and_line_and_one_elsewhere_is_unknown() {
    let ([offset], line) = here();
    let frames = Symbols::default().name(&own_process(), &[0, u32::MAX, offset]).unwrap();
    let functions = Vec::from_iter(frames.iter().map(|frame| &frame.function));
    assert_eq!(functions, [NativeFrame::UNKNOWN, NativeFrame::UNKNOWN, "symbols::naming::here"]);
    if cfg!(debug_assertions) {
        assert!(frames[2].file.as_ref().unwrap().ends_with("symbols/naming.rs"), "{frames:?}");
        assert_eq!(frames[2].line, Some(line));
    }
}

#[test]
fn a_missing_binary_is_found_through_its_process_or_beside_the_recording() {
    let folder = tempfile::tempdir().unwrap();
    let ended = ended_in(folder.path());
    let copy = folder.path().join("saved/app");
    assert_unnamed(&ended, &format!("is missing; copy the build that ran to {copy:?}"));
    let running = ProcessInfo { pid: std::process::id(), ..ended.clone() };
    assert_eq!(name(&running).unwrap(), "symbols::naming::here");

    fs::create_dir(copy.parent().unwrap()).unwrap();
    fs::write(&copy, own_binary()).unwrap();
    let mut symbols = Symbols::default();
    let frames = symbols.name(&ended, &here().0).unwrap();
    fs::remove_file(copy).unwrap();
    assert_eq!(symbols.name(&ended, &here().0), Ok(frames), "it is loaded only once");
}

#[test]
fn another_build_or_one_without_an_id_names_nothing() {
    let mut info = own_process();
    info.binary.as_mut().unwrap().build_id[0] ^= 1;
    assert_unnamed(&info, "is now another build");
    info.binary.as_mut().unwrap().build_id.clear();
    assert_unnamed(&info, "has no build id");
    info.binary = None;
    assert_unnamed(&info, "feature `stacks`");
}

#[test]
fn a_stripped_binary_is_reported_and_one_without_debug_info_has_names() {
    let folder = tempfile::tempdir().unwrap();
    let (info, own) = (ended_in(folder.path()), own_process().binary.unwrap().path);
    let strip = |what| {
        let mut strip = Command::new("strip");
        assert!(
            strip
                .arg(what)
                .arg(&own)
                .arg("-o")
                .arg(folder.path().join("app"))
                .status()
                .unwrap()
                .success()
        );
    };
    strip("--strip-debug");
    assert_eq!(name(&info).unwrap(), "symbols::naming::here");
    strip("--strip-all");
    assert_unnamed(&info, "is stripped");
}

#[test]
fn a_path_to_anything_but_a_whole_binary_is_refused_without_blocking() {
    let folder = tempfile::tempdir().unwrap();
    let (info, path) = (ended_in(folder.path()), folder.path().join("app"));
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    assert_unnamed(&info, "is not a whole ELF file");
    fs::remove_file(&path).unwrap();
    for len in [0, 64, 4096, 1 << 20] {
        fs::write(&path, &own_binary()[..len]).unwrap();
        assert_unnamed(&info, "is not a whole ELF file");
    }
    let mut hostile = info;
    hostile.binary.as_mut().unwrap().path = folder.path().join("\x1b[2J");
    assert!(!name(&hostile).unwrap_err().contains('\x1b'));
}
