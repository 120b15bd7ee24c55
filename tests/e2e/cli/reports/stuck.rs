//! `rte stack` on deadlocks, on what only looks like one, and on a stuck task.

use serde_json::{Value, json};

use crate::support::{Sandbox, named, number, wait_until};

fn small_rings() -> Sandbox {
    Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

fn stack(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    sandbox.rte(&[&["stack", "--json"], arguments].concat()).json()["processes"][0].take()
}

/// Passes `check` the cycles and the text of a scenario: running, in a snapshot, and killed.
fn in_every_form(scenario: &str, check: impl Fn(&[Value], &str)) {
    let sandbox = small_rings();
    let check = |source: &str| {
        let (process, run) = (stack(&sandbox, &[source]), sandbox.rte(&["stack", source]));
        eprintln!("{scenario}, from {source}: {}", run.text());
        check(process["lock_cycles"].as_array().unwrap(), run.text());
    };
    let mut live = sandbox.start(scenario);
    let file = sandbox.ring_file(&live);
    check(&live.pid());
    sandbox.rte(&["snapshot", "-o", "saved.rte", &file]).text();
    check("saved.rte");
    live.kill();
    check(&file);
}

/// The threads of the only cycle, which has these doubts.
#[track_caller]
fn only_cycle<'a>(cycles: &'a [Value], doubts: &[&str]) -> &'a [Value] {
    let [cycle] = cycles else { panic!("not one cycle: {cycles:?}") };
    assert_eq!((&cycle["certain"], &cycle["doubts"]), (&json!(doubts.is_empty()), &json!(doubts)));
    let threads = cycle["threads"].as_array().unwrap();
    for (index, thread) in threads.iter().enumerate() {
        assert_eq!(thread["holder"], threads[(index + 1) % threads.len()]["tid"]);
    }
    threads
}

#[test]
fn a_deadlock_comes_first_with_its_threads_locks_and_spans() {
    for count in [1, 2, 5] {
        in_every_form(&format!("locks-in-a-ring {count}"), |cycles, text| {
            let threads = only_cycle(cycles, &[]);
            assert_eq!(threads.len(), count);
            for (index, thread) in threads.iter().enumerate() {
                assert_eq!(thread["thread"], format!("t{index}"));
                assert_eq!(
                    (&thread["spans"], &thread["access"]),
                    (&json!(["transfer"]), &json!("lock"))
                );
                assert!(number(&thread["waited_ns"]) >= 300_000_000);
            }
            let lines = Vec::from_iter(text.lines().skip_while(|line| !line.is_empty()).skip(1));
            assert!(lines[0].starts_with("deadlock: ") && lines[1].ends_with("`t0` in transfer"));
            let place = format!("scenario/stuck.rs:{}, held by ", threads[0]["line"]);
            assert!(
                lines[2].contains("waits for the Mutex created at") && lines[2].contains(&place)
            );
        });
    }
}

#[test]
fn a_deadlock_is_found_through_a_handover_that_the_rings_have_lost() {
    in_every_form("locks-after-a-handover", |cycles, _| {
        let threads = only_cycle(cycles, &[]).iter();
        let waits = threads.map(|thread| json!([thread["thread"], thread["access"]]));
        assert_eq!(Value::from_iter(waits), json!([["heir", "write"], ["heir", "read"]]));
    });
}

#[test]
fn a_lock_that_was_taken_over_makes_no_cycle() {
    in_every_form("locks-taken-over", |cycles, text| {
        assert!(cycles.is_empty() && !text.contains("deadlock"));
        assert!(text.matches("  sync.wait { file").count() >= 2);
    });
}

#[test]
fn a_holder_that_is_not_recorded_leaves_a_cycle_in_doubt() {
    for (scenario, doubt) in
        [("locks-with-a-condvar", "condvar"), ("locks-with-a-reader", "readers")]
    {
        in_every_form(scenario, |cycles, text| {
            assert_eq!(only_cycle(cycles, &[doubt]).len(), 1);
            assert!(text.contains("\npossible deadlock: ") && text.contains("  not certain: "));
        });
    }
}

#[test]
fn at_an_earlier_time_a_cycle_rests_on_records_and_must_have_lasted() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("locks-in-a-ring 2");
    let now = stack(&sandbox, &[&live.pid()]);
    let closed_ns = number(&now["lock_cycles"][0]["threads"][1]["begin_ns"]);
    let threads = now["threads"].as_array().unwrap().iter();
    let last_ns = threads.map(|thread| number(&thread["last_record_ns"])).max().unwrap();
    let at = |later_ns: u64| {
        let to = format!("--to=-{}ns", last_ns - closed_ns - later_ns);
        stack(&sandbox, &[&to, &live.pid()])["lock_cycles"].take()
    };
    assert_eq!(at(1_000_000), json!([]));
    assert_eq!(only_cycle(at(280_000_000).as_array().unwrap(), &["handover"]).len(), 2);
}

#[test]
fn a_cycle_that_no_later_record_confirms_is_in_doubt_once_its_process_is_killed() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("locks-and-silence");
    let file = sandbox.ring_file(&live);
    let cycles = || stack(&sandbox, &[&file])["lock_cycles"].as_array().unwrap().clone();
    wait_until("the cycle has lasted", || !cycles().is_empty());
    only_cycle(&cycles(), &[]);
    live.kill();
    only_cycle(&cycles(), &["brief"]);
}

#[test]
fn a_stuck_task_has_its_children_and_its_last_wake() {
    let sandbox = small_rings();
    let mut live = sandbox.start("stuck-task");
    for has_wrapped in [false, true] {
        let process = stack(&sandbox, &[&live.pid()]);
        let (spans, run) = (&process["async_spans"], sandbox.rte(&["stack", &live.pid()]));
        eprintln!("{}", run.text());
        let path = json!(["tokio.task", "stuck.order", "tokio.task", "stuck.fetch"]);
        let mut groups = process["async_groups"].as_array().unwrap().iter();
        assert!(groups.any(|group| group["path"] == path));
        let order = named(spans, "stuck.order");
        assert_eq!(order["kept"] == true, has_wrapped);
        let child = &order["running_children"][0];
        let line = format!(
            "its child tokio.task #{} is running in thread {}",
            child["instance"], child["tid"]
        );
        assert!(run.text().contains(&line));

        assert!(run.text().contains("its parent tokio.task #"), "the blocking child has a child");

        let wake = &spans[0]["last_wake"];
        assert_eq!(wake.is_null(), has_wrapped);
        if !has_wrapped {
            assert!(number(&wake["waited_ns"]) >= 19_000_000);
            assert!(
                run.text().contains("last recorded wake: ")
                    && run.text().contains(", by `stuck.deliver`")
            );
            live.step();
        }
    }
}
