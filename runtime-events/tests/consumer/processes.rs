//! Launching a process, waiting for one to record, and asking about one.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use runtime_events::{Cursor, ErrorKind, RecordKind, event, scope};
use tempfile::TempDir;

use crate::support::{Number, Producer, checkpoint, emit_numbers, this_test_running};

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn numbers(cursor: Cursor) -> Vec<u64> {
    let mut records = cursor.ordered().follow();
    let numbers = (&mut records).map(|record| record.unwrap().int().unwrap() as u64).collect();
    assert_eq!(records.lost(), 0);
    numbers
}

/// A shell script in which `"$@"` runs `program`.
#[cfg(unix)]
fn script(text: &str, program: &Command) -> Command {
    let mut script = Command::new("sh");
    script.args(["-c", text, "sh"]);
    script.arg(program.get_program()).args(program.get_args()).stdout(Stdio::null());
    script.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    script
}

#[test]
fn a_child_that_has_already_exited_is_read_whole_and_leaves_nothing() {
    let mut command = this_test_running(|| emit_numbers(0..1_000));
    let folder = TempDir::new().unwrap();
    command.env("RUNTIME_EVENTS_DIR", folder.path()).stdout(Stdio::null());
    // The command can be used again.
    for waits_first in [true, false] {
        let (mut child, cursor) = Cursor::launch(&mut command).unwrap();
        if waits_first {
            child.wait().unwrap();
        }
        assert_eq!(numbers(cursor), Vec::from_iter(0..1_000));
        assert!(child.wait().unwrap().success());
        assert_eq!(entries(folder.path()), 0);
    }
    assert!(command.status().unwrap().success());
    assert_eq!(entries(folder.path()), 0);
}

#[test]
#[cfg(unix)]
fn a_scripts_programs_are_read_in_order_however_many_it_runs() {
    let program = this_test_running(|| {
        Number(std::env::var("NUMBER").unwrap().parse().unwrap()).emit();
    });
    let mut script = script(r#"for n in $(seq 0 69); do NUMBER=$n "$@"; done"#, &program);
    let (mut child, cursor) = Cursor::launch(&mut script).unwrap();
    assert_eq!(numbers(cursor), Vec::from_iter(0..70));
    assert!(child.wait().unwrap().success());
}

#[test]
#[cfg(unix)]
fn a_running_childs_file_has_no_name_to_leave_behind() {
    let mut command = this_test_running(|| {
        Number(1).emit();
        checkpoint();
    });
    let folder = TempDir::new().unwrap();
    command.env("RUNTIME_EVENTS_DIR", folder.path()).stdin(Stdio::piped()).stdout(Stdio::null());
    let (mut child, cursor) = Cursor::launch(&mut command).unwrap();
    let mut records = cursor.follow();
    assert_eq!(records.next().unwrap().unwrap().pid(), child.id());
    let launch_folder = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    assert_eq!(entries(&launch_folder), 0);
    assert!(child.wait().unwrap().success() && records.next().is_none());
}

#[test]
fn a_child_that_starts_to_record_after_its_cursor_has_gone_leaves_nothing() {
    let mut command = this_test_running(|| {
        checkpoint();
        runtime_events::start().unwrap();
        eprint!("{}", runtime_events::path().unwrap().display());
    });
    let folder = TempDir::new().unwrap();
    command.env("RUNTIME_EVENTS_DIR", folder.path());
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let (child, cursor) = Cursor::launch(&mut command).unwrap();
    drop(cursor);
    let output = child.wait_with_output().unwrap();
    let file = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && file.ends_with(".events"), "{file}");
    assert!(!Path::new(&file).exists() && entries(folder.path()) == 0);
}

#[test]
fn a_child_that_starts_to_record_after_its_launcher_was_killed_leaves_nothing() {
    let mut command = this_test_running(|| {
        runtime_events::start().unwrap();
        eprint!("{}", runtime_events::path().unwrap().display());
    });
    // A killed launcher leaves its folder unlocked.
    let folder = TempDir::with_prefix("rte-launch-").unwrap();
    command.env("RUNTIME_EVENTS_DIR", folder.path()).env("RUNTIME_EVENTS_PRESERVE", "1");
    let output = command.output().unwrap();
    let file = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && file.ends_with(".events"), "{file}");
    assert!(!Path::new(&file).exists() && entries(folder.path()) == 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_may_start_to_record_after_the_child_has_ended() {
    let program = this_test_running(|| {
        checkpoint();
        Number(1).emit();
    });
    let mut script = script(r#"exec 3<&0; "$@" <&3 &"#, &program);
    let (mut child, mut cursor) =
        Cursor::launch(script.stdin(Stdio::piped()).stderr(Stdio::piped())).unwrap();
    let input = child.stdin.take();
    child.wait().unwrap();
    assert!(cursor.read().unwrap().is_none() && !cursor.is_finished());
    drop(input);
    // The descendant holds the pipe until it exits.
    std::io::read_to_string(child.stderr.take().unwrap()).unwrap();
    assert_eq!(numbers(cursor), [1]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_that_never_records_is_given_up_and_named() {
    let program = this_test_running(|| Number(1).emit());
    let launches = [r#"exec 3<&0; cat <&3 & "$@""#, "exec 3<&0; cat <&3 &"].map(|text| {
        let (child, cursor) = Cursor::launch(script(text, &program).stdin(Stdio::piped())).unwrap();
        (child, cursor.follow())
    });
    let [(mut first, mut records), (mut second, silent)] = launches;
    let cause = "did not start to record within 2s";
    assert_eq!(Vec::from_iter((&mut records).map(|record| record.unwrap().int())), [Some(1)]);
    let warnings = records.cursor().warnings();
    assert!(warnings.len() == 1 && warnings[0].to_string().contains(cause), "{warnings:?}");
    let errors: Vec<_> = silent.map(Result::unwrap_err).collect();
    assert!(errors.len() == 1 && errors[0].to_string().contains(cause), "{errors:?}");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}

#[test]
#[cfg(unix)]
fn a_cleared_environment_stays_clear() {
    // The launcher is a child too, so that it can have variables of its own.
    let mut launcher = this_test_running(|| {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", ":"]).env_clear();
        Cursor::launch(&mut command).unwrap().0.wait().unwrap();
        assert_eq!(Vec::from_iter(command.get_envs()), []);
    });
    let folder = TempDir::new().unwrap();
    launcher.env("RUNTIME_EVENTS_DIR", folder.path()).env("RUNTIME_EVENTS_RING_SIZE", "1M");
    let output = launcher.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_launched_programs_catalog_can_be_waited_for() {
    let mut command = this_test_running(|| {
        runtime_events::start().unwrap();
        checkpoint();
    });
    let (mut child, mut cursor) =
        Cursor::launch(command.stdin(Stdio::piped()).stdout(Stdio::null())).unwrap();
    while cursor.processes().unwrap().is_empty() && cursor.wait() {}
    assert!(cursor.catalog().unwrap().iter().any(|event| event.name == "test.unused"));
    assert!(child.wait().unwrap().success());
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs a real kernel, not qemu-user")]
fn a_child_that_never_records_or_cannot_start_gives_one_clear_error() {
    let folder = TempDir::new().unwrap();
    let launch = |program| {
        let mut command = Command::new(program);
        Cursor::launch(command.env("RUNTIME_EVENTS_DIR", folder.path()).stdout(Stdio::null()))
    };
    let (mut child, cursor) = launch("whoami").unwrap();
    let errors: Vec<_> = cursor.ordered().follow().map(Result::unwrap_err).collect();
    assert_eq!(Vec::from_iter(errors.iter().map(|error| error.kind())), [ErrorKind::NotFound]);
    assert!(errors[0].to_string().starts_with("cannot read `whoami`: it ended without recording"));
    assert!(child.wait().unwrap().success());

    let error = launch("./no-such-program").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().starts_with("cannot run `./no-such-program`"), "{error}");
    assert_eq!(entries(folder.path()), 0);
}

#[cfg(unix)]
#[test]
fn attaching_waits_until_the_process_records_or_ends() {
    let mut producer = Producer::spawn(|| {
        checkpoint();
        runtime_events::start().unwrap();
        Number(1).emit();
        checkpoint();
    });
    producer.wait_for_checkpoint();
    let pid = producer.pid();
    let error = Cursor::attach_timeout(pid, Duration::from_millis(2)).unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("not recording"));

    let attaching = thread::spawn(move || Cursor::attach_timeout(pid, Duration::MAX));
    producer.run_to_checkpoint();
    let cursor = attaching.join().unwrap().unwrap();
    producer.wait_without_reaping();
    assert_eq!(numbers(cursor), [1]);
    let error = Cursor::attach_timeout(pid, Duration::MAX).unwrap_err();
    assert!(error.to_string().contains("no such process"), "{error}");
}

#[test]
fn a_cursor_tells_of_processes_events_and_open_spans_without_losing_its_place() {
    /// Never written.
    #[event("test.unused", unit = "bytes")]
    #[allow(dead_code)]
    struct Unused(u32);

    let mut producer = Producer::start(|| {
        emit_numbers(0..3);
        let _outer = scope!("test.outer");
        let _inner = scope!("test.inner");
        checkpoint();
        std::process::exit(3);
    });
    let mut cursor = producer.cursor();
    assert_eq!(cursor.read().unwrap().unwrap().int(), Some(0));

    let spans = cursor.open_spans().unwrap();
    let seen = Vec::from_iter(spans.iter().map(|span| (span.pid, span.depth, &*span.name)));
    assert_eq!(seen, [(producer.pid(), 0, "test.outer"), (producer.pid(), 1, "test.inner")]);
    let catalog = cursor.catalog().unwrap();
    let unused = catalog.iter().find(|event| event.name == "test.unused").unwrap();
    assert_eq!((unused.kind, unused.enabled), (Some(RecordKind::Int), Some(true)));
    let texts = [&unused.schema, &unused.unit, &unused.doc].map(|text| text.as_deref().unwrap());
    assert_eq!(texts, ["Unused(u32)", "bytes", "Never written."]);
    assert_eq!(unused.file.as_deref(), Some(file!()));
    assert!(unused.line.is_some_and(|line| line < line!()));
    assert!(cursor.processes().unwrap()[0].running);

    producer.wait_without_reaping();
    let process = cursor.processes().unwrap().remove(0);
    assert_eq!((process.pid, process.running), (producer.pid(), false));
    assert!(process.exit_status == Some(3) || !cfg!(target_env = "gnu"));
    let rest: Vec<_> = cursor.follow().map(Result::unwrap).collect();
    assert_eq!(
        Vec::from_iter(rest.iter().map(|record| record.int())),
        [Some(1), Some(2), None, None]
    );
    assert_eq!((rest[3].time_ns(), rest[3].tid()), (spans[1].begin_ns, spans[1].tid));
}
