//! What `-o FILE` does to the file that was there before.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::support::{Run, Sandbox, rte_program, wait_until};

const EARLIER: &str = "the earlier file";

/// Runs a shell script in which `rte` is `$0` and `input` is `$1`.
fn shell(sandbox: &Sandbox, script: &str, input: &str) -> Run {
    Run::of(sandbox.command("sh").args(["-c", script]).arg(rte_program()).arg(input))
}

fn with_earlier_file() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("out"), EARLIER).unwrap();
    sandbox
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(sandbox.path(name)).unwrap()).into()
}

#[track_caller]
fn assert_unchanged(sandbox: &Sandbox) {
    assert_eq!(read(sandbox, "out"), EARLIER);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1, "no other file is left");
}

#[test]
fn a_failed_write_leaves_the_earlier_file_or_none() {
    let sandbox = with_earlier_file().with_simulated_clock();
    let file = sandbox.record("span-names 1");
    let formats = ["pftrace", "json", "svg", "folded", "parquet"];
    let exports = formats.map(|format| format!("export --format {format}"));
    let at_once = ["stats", "list", "explain --json --span 'span.*'", "dump", "snapshot"];
    let limited = |command: &str, output| {
        let run =
            shell(&sandbox, &format!("ulimit -f 1; exec \"$0\" {command} -o {output} $1"), &file);
        run.assert_error(1, &["file too large"]);
        assert_unchanged(&sandbox);
    };
    for command in exports.iter().map(String::as_str).chain(at_once) {
        limited(command, "out");
        limited(command, "new");
    }
    for command in ["record", "top", "dump --follow"] {
        limited(command, "out");
    }
}

#[test]
fn a_killed_export_leaves_the_earlier_file() {
    let sandbox = with_earlier_file();
    // The launched program is the first to learn that `rte` has opened its output.
    let run =
        sandbox.rte(&["export", "--format=json", "-o", "out", "--", "sh", "-c", "kill -9 $PPID"]);
    assert_eq!(run.status, None);
    assert_unchanged(&sandbox);
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_export_leaves_the_earlier_file() {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;

    let sandbox = with_earlier_file();
    let file = sandbox.record("recursion 300");
    // The note about deep stacks blocks on this full pipe, so the export cannot end too soon.
    let (mut errors, mut full) = std::io::pipe().unwrap();
    // SAFETY: the descriptor is open, and the call touches no memory.
    let capacity = unsafe { libc::fcntl(full.as_raw_fd(), libc::F_GETPIPE_SZ) };
    full.write_all(&vec![b' '; capacity as usize]).unwrap();
    let args = ["export", "--format=folded", "-o", "out", &file];
    let mut rte = sandbox.command(rte_program()).args(args).stderr(full).spawn().unwrap();
    wait_until("rte handles interrupts", || {
        let status = fs::read_to_string(format!("/proc/{}/status", rte.id())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
        u64::from_str_radix(caught, 16).unwrap() & 1 << (libc::SIGXFSZ - 1) != 0
    });
    // SAFETY: `kill` touches no memory, and until it is waited for the pid is the child's.
    unsafe { libc::kill(rte.id() as libc::pid_t, libc::SIGINT) };
    let mut text = String::new();
    errors.read_to_string(&mut text).unwrap();
    assert_eq!(rte.wait().unwrap().code(), Some(1), "{}", text.trim());
    assert!(text.contains("the earlier output file is kept"), "{}", text.trim());
    assert_unchanged(&sandbox);
}

#[test]
fn links_and_permissions_outlast_the_replacement() {
    let sandbox = with_earlier_file();
    let file = sandbox.record("kinds");
    let report = sandbox.rte(&["dump", &file]).stdout;
    let write_to = |name| _ = sandbox.rte(&["dump", &file, "-o", name]).text();
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().mode() & 0o7777;
    fs::set_permissions(sandbox.path("out"), Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.path("links")).unwrap();
    for (link, target) in [("links/existing", "out"), ("links/dangling", "new")] {
        symlink(format!("../{target}"), sandbox.path(link)).unwrap();
        write_to(link);
        assert!(sandbox.path(link).is_symlink());
        assert_eq!(read(&sandbox, target), report);
    }
    fs::write(sandbox.path("plain"), "").unwrap();
    assert_eq!((mode("out"), mode("new")), (0o640, mode("plain")));

    fs::hard_link(sandbox.path("out"), sandbox.path("twin")).unwrap();
    for earlier in ["shorter".into(), "longer".repeat(10_000)] {
        fs::write(sandbox.path("out"), earlier).unwrap();
        write_to("out");
        assert_eq!(read(&sandbox, "twin"), report);
    }
}

#[test]
fn descriptors_and_pipes_are_written_directly() {
    let sandbox = with_earlier_file();
    let file = sandbox.record("kinds");
    let report = sandbox.rte(&["dump", &file]).stdout;
    assert_eq!(sandbox.rte(&["dump", &file, "-o", "/dev/stdout"]).text(), report);
    shell(&sandbox, r#"{ "$0" dump $1 -o /dev/stdout; echo after; } >> out"#, &file).text();
    assert_eq!(read(&sandbox, "out"), format!("{EARLIER}{report}after\n"));
    let script = r#"mkfifo pipe; "$0" dump $1 -o pipe & cat pipe; test -p pipe"#;
    assert_eq!(shell(&sandbox, script, &file).text(), report);
    for unusable in ["missing/out", "missing/", "."] {
        sandbox.rte(&["dump", &file, "-o", unusable]).assert_error(1, &["cannot write `"]);
    }
}

#[test]
fn a_live_output_replaces_the_earlier_file_while_it_grows() {
    for has_hard_link in [false, true] {
        let sandbox = with_earlier_file();
        if has_hard_link {
            fs::hard_link(sandbox.path("out"), sandbox.path("twin")).unwrap();
        }
        let mut live = sandbox.start("scripted checkpoint ticks=5 checkpoint");
        let mut rte = sandbox.start_rte(&["record", "-o", "out", &live.pid()]);
        let has = |text| sandbox.rte(&["dump", "out"]).stdout.contains(text);
        wait_until("the recording is in place", || has("start-up"));
        live.step();
        wait_until("it grows there", || has("tick 4"));
        rte.kill();
        assert!(has("tick 4"));
        assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1 + usize::from(has_hard_link));
    }
}
