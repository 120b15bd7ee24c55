//! `--stacks` on running programs. These need rights that not every machine gives, and some need root.

use std::fs::{self, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use runtime_events::tools::{Item, Order, Reader, SampledCpu, Sampling, StackEnd, StackSample};

use crate::support::{Run, Running, Sandbox, peers, rte_program, scenario_program, wait_until};

const NOBODY: u32 = 65534;

/// Waits until a growing recording has a sample in `function`. Also returns how it was sampled.
fn wait_for_sample(recording: &Path, function: &str) -> (StackSample, Sampling) {
    let mut found = None;
    wait_until(&format!("the recording has a sample in {function}"), || {
        let mut reader = Reader::new();
        let mut sample = None;
        let read = reader.add(recording).and_then(|()| {
            reader.poll(Order::ByTime, |item| {
                if let Item::Sample(_, read) = item
                    && read.stack.frames.iter().any(|frame| frame.function.ends_with(function))
                {
                    sample = Some(read.clone());
                }
                ControlFlow::Continue(())
            })
        });
        let sampling = read.ok().and_then(|_| reader.processes().first()?.status().sampling);
        found = sample.zip(sampling);
        found.is_some()
    });
    found.unwrap()
}

/// Takes the scenario `unprobed` through its stages while `recorder` saves it to `run.rte`. Checks
/// each stack, and that it is filed under its thread's span.
fn check_stages(sandbox: &Sandbox, mut program: Running, mut recorder: Running) -> Sampling {
    let recording = sandbox.path("run.rte");
    let (blocked, sampling) = wait_for_sample(&recording, "::wait_for_input");
    let call = blocked.blocked.as_ref().unwrap();
    assert_eq!((&*call.name, &*call.kind), ("read", "pipe"));
    assert_eq!(blocked.stack.end, StackEnd::Complete);
    for function in ["::count_up", "b64_ntop"] {
        program.step();
        let (running, _) = wait_for_sample(&recording, function);
        assert_eq!((running.blocked, &*running.thread_name), (None, "late"));
        assert_eq!(running.stack.end, StackEnd::Complete);
    }
    program.finish();
    recorder.signal(libc::SIGINT);
    recorder.wait().text();
    let folded =
        sandbox.rte(&["export", "run.rte", "--format", "folded", "-o", "-"]).text().to_owned();
    for (span, function) in
        [(";serve;", "wait_for_input"), (";crunch;", "count_up"), (";crunch;", "b64_ntop")]
    {
        let lines = Vec::from_iter(folded.lines().filter(|line| line.contains(function)));
        assert!(!lines.is_empty() && lines.iter().all(|line| line.contains(span)), "{folded}");
    }
    sampling
}

fn start(command: &mut Command) -> Running {
    let mut program = Running::start(command.arg("unprobed").env("RUNTIME_EVENTS_START", "1"));
    program.wait_for_checkpoint();
    program
}

fn record(rte: &mut Command, source: &str) -> Running {
    Running::start(rte.args(["record", "--stacks", "-o", "run.rte", source]))
}

/// A copy of `program` that runs as an ordinary user, who may not be able to reach the original.
fn as_nobody(sandbox: &Sandbox, program: &Path) -> Command {
    let copy = sandbox.path(program.file_name().unwrap());
    // A child that another test forks could inherit a descriptor of ours, which would make the copy busy.
    Run::of(peers::system("cp").arg(program).arg(&copy)).text();
    for folder in [&sandbox.path(""), Path::new(sandbox.rings())] {
        fs::set_permissions(folder, Permissions::from_mode(0o1777)).unwrap();
    }
    let mut command = sandbox.command(copy);
    command.uid(NOBODY).gid(NOBODY);
    command
}

#[test]
#[ignore = "needs perf, and root to become another user"]
fn an_ordinary_user_gets_later_threads_and_libraries_of_a_replaced_binary() {
    let sandbox = Sandbox::new();
    let program = start(&mut as_nobody(&sandbox, scenario_program().as_ref()));
    let mut rte = as_nobody(&sandbox, rte_program());
    fs::remove_file(sandbox.path("scenario")).unwrap();
    fs::hard_link(sandbox.path("rte"), sandbox.path("scenario")).unwrap();
    let recorder = record(&mut rte, &program.pid());
    let sampling = check_stages(&sandbox, program, recorder);
    assert!(sampling.has_blocked && sampling.cpu != SampledCpu::None);
}

#[test]
#[ignore = "needs perf, and root for namespaces"]
fn samples_join_the_spans_of_a_process_with_other_pids_and_another_clock() {
    let sandbox = Sandbox::new();
    let unshare = |options: &[&str]| {
        let mut command = sandbox.command(peers::system("unshare").get_program());
        command.args(options);
        command
    };
    let options = ["--pid", "--mount-proc", "--time", "--monotonic=5000", "--fork", "--kill-child"];
    let program = start(unshare(&options).arg(scenario_program()));
    // Without `--fork`, the time namespace applies from the exec, and `rte` gets the test's signal.
    let recorder =
        record(unshare(&["--time", "--monotonic=900"]).arg(rte_program()), sandbox.rings());
    assert_eq!(check_stages(&sandbox, program, recorder).cpu, SampledCpu::All);
}

/// Makes one system call fail for `command`, as a container's seccomp profile does.
fn refuse(command: &mut Command, call: libc::c_long) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: the closure makes only system calls, with pointers to its own data.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog { len: 4, filter: filter.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            match libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        })
    };
}

#[test]
#[ignore = "needs the right to read another process's memory"]
fn without_perf_it_says_why_and_still_takes_blocked_threads() {
    let sandbox = Sandbox::new();
    let (program, mut rte) = (sandbox.start("unprobed"), sandbox.command(rte_program()));
    refuse(&mut rte, libc::SYS_perf_event_open);
    let mut recorder = record(&mut rte, &program.pid());
    assert!(recorder.wait_for_error("running threads").contains("--cap-add PERFMON"));
    let (_, sampling) = wait_for_sample(&sandbox.path("run.rte"), "::wait_for_input");
    assert_eq!((sampling.cpu, sampling.has_blocked), (SampledCpu::None, true));
}

#[test]
#[ignore = "needs root to become another user"]
fn another_users_process_still_shows_its_spans() {
    let sandbox = Sandbox::new();
    let program = sandbox.start("unprobed");
    let file = sandbox.ring_file(&program);
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    let run = Run::of(as_nobody(&sandbox, rte_program()).args(["stack", &file]));
    assert!(run.stderr.contains("it belongs to another user; run rte as that user"), "{run:#?}");
    assert!(run.text().contains("serve"));
}

#[test]
#[ignore = "needs perf"]
fn stack_shows_running_and_blocked_threads_with_no_flag() {
    let sandbox = Sandbox::new();
    let mut program = sandbox.start("unprobed");
    program.step();
    wait_until("the new thread is counting, and the first is waiting", || {
        let text = sandbox.rte(&["stack", &program.pid()]).text().to_owned();
        text.contains("sampled::count_up") && text.contains("in `read` on a pipe")
    });
}

#[test]
#[ignore = "needs the right to read another process's memory"]
fn watch_saves_where_a_span_is_stuck() {
    let sandbox = Sandbox::new();
    let program = sandbox.start("unprobed");
    let mut rte = sandbox.command(rte_program());
    rte.args(["watch", "--stacks", &program.pid(), "--when", "serve open > 2s", "-o", "saved"]);
    Running::start(rte.args(["--before", "1s", "--after", "1500ms"])).wait_for("saved");
    drop(program);
    let text = sandbox.rte(&["stack", "saved"]).text().to_owned();
    assert!(text.contains("serve") && text.contains("sampled::wait_for_input"), "{text}");
}

#[test]
#[ignore = "needs perf"]
fn brief_threads_and_a_stopped_recorder_are_counted() {
    let sandbox = Sandbox::new();
    let mut program = sandbox.start("brief-threads");
    let mut rte = sandbox.command(rte_program());
    let mut recorder = Running::start(rte.args([
        "record",
        "--stacks",
        "--stack-period",
        "20ms",
        "-o",
        "run.rte",
        &program.pid(),
    ]));
    wait_for_sample(&sandbox.path("run.rte"), "::wait_for_input");
    recorder.while_stopped(|| {
        program.step();
        std::thread::sleep(std::time::Duration::from_millis(300));
    });
    recorder.signal(libc::SIGINT);
    recorder.wait().text();
    let (_, sampling) = wait_for_sample(&sandbox.path("run.rte"), "::wait_for_input");
    assert_eq!((sampling.period_ns, sampling.brief_threads), (20_000_000, 30));
    assert!(sampling.late_ns > 250_000_000, "{sampling:?}");
}

#[test]
fn another_programs_stack_is_not_shown_after_an_exec() {
    let run = Sandbox::new().launch(&["stack"], "exec-in-span");
    assert!(run.text().contains("serve") && !run.text().contains("nanosleep"), "{run:#?}");
}

#[test]
fn sampling_needs_a_running_process_and_time() {
    let sandbox = Sandbox::new();
    let mut program = sandbox.start("unprobed");
    let run = sandbox.rte(&["explain", "--stacks", &program.pid()]);
    assert!(run.status == Some(2) && run.stderr.contains("add `--for 10s`"), "{run:#?}");
    program.kill();
    let run = sandbox.rte(&["stats", "--stacks", &program.pid()]);
    assert!(run.stderr.contains("`--stacks` needs a running process"), "{run:#?}");
    assert!(run.text().contains("serve"));
}
