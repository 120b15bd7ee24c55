//! The example `services` plants its faults, and leaves nothing running.

use std::collections::BTreeMap;
use std::fs;

use runtime_events::sources::tower::Tag;
use runtime_events::{Cursor, RecordKind, Span};

use crate::support::{Run, Running, Sandbox, example, wait_until};

/// The names of the programs that are running in the sandbox's working folder.
fn programs_in(sandbox: &Sandbox) -> Vec<String> {
    let folders = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    let work = sandbox.path("").canonicalize().unwrap();
    let ours = folders.filter(|folder| folder.join("cwd").read_link().is_ok_and(|cwd| cwd == work));
    ours.filter_map(|folder| fs::read_to_string(folder.join("comm")).ok()).collect()
}

#[test]
#[ignore = "needs Redis"]
fn every_route_of_both_services_has_a_slow_request() {
    let sandbox = Sandbox::new();
    sandbox.rte(&["record", "-o", "shop.rte", "--", example("services")]).text();
    assert_eq!(programs_in(&sandbox), [""; 0]);

    let mut cursor = Cursor::open(sandbox.path("shop.rte")).unwrap().ordered();
    let (mut open, mut durations) = (BTreeMap::new(), BTreeMap::<String, Vec<u64>>::new());
    while let Some(record) = cursor.read().unwrap() {
        let id = (record.pid(), record.instance());
        if let Some(Tag::Request(Span::Begin(request))) = record.decode::<Tag>().unwrap() {
            open.insert(id, request.route.to_owned());
        } else if record.kind() == RecordKind::End && open.contains_key(&id) {
            assert!(!record.failed() && !record.cancelled(), "{record:?}");
            durations.entry(open.remove(&id).unwrap()).or_default().extend(record.duration_ns());
        }
    }
    durations.retain(|route, _| !route.starts_with("/jobs/"));
    assert_eq!(durations.len(), 18 + 2, "{:?}", durations.keys());
    for (route, durations) in durations {
        assert!(durations.len() >= 40 && durations.iter().any(|&ns| ns > 50_000_000), "{route}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn redis_and_the_back_service_stop_when_the_front_is_killed() {
    let sandbox = Sandbox::new();
    let mut front = Running::start(&mut sandbox.command(example("services")));
    wait_until("all have started", || {
        let programs = programs_in(&sandbox).concat();
        programs.contains("redis-server") && programs.matches("services").count() == 2
    });
    front.kill();
    wait_until("all have stopped", || programs_in(&sandbox).is_empty());
}

#[test]
fn a_missing_redis_and_an_unknown_fault_are_explained() {
    let sandbox = Sandbox::new().with_env("PATH", "/nonexistent");
    let run = Run::of(&mut sandbox.command(example("services")));
    assert!(run.stderr.contains("apt-get install redis-server"), "{run:#?}");
    let run = Run::of(sandbox.command(example("services")).arg("deadlock"));
    assert!(run.stderr.contains("faults: mutex rwlock"), "{run:#?}");
}
