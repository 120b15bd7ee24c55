//! The example `services` plants its faults, and leaves nothing running.

use std::collections::BTreeMap;
use std::fs;

use runtime_events::sources::tower::Tag;
use runtime_events::{Cursor, RecordKind, Span};
use serde_json::Value;

use crate::support::{Run, Running, Sandbox, example, number, wait_until};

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

/// For each route, what its verdict says after the colon, in order.
#[rustfmt::skip]
const VERDICTS: [(&str, &[&str]); 18] = [
    ("account", &["`auth` waited", "for a tokio Mutex", "by `refresh_sessions`, which was suspended"]),
    ("price", &["`read_price` waited", "for a tokio RwLock, released by `reload_prices`"]),
    ("thumbnail", &["`resize_image` waited", "for a tokio Semaphore, released by `import_photos`"]),
    ("cart", &["`load_cart` waited", "from a deadpool pool, returned by `export_carts`"]),
    ("order", &["`queue_email` waited", "room in a full channel, drained by `send_email`"]),
    ("invoice", &["`invoice` waited", "task `render_invoice`, where `fetch_logo` was suspended"]),
    ("quotes", &["`compare_quotes` waited", "a spawned task, where `ask_airline` was suspended"]),
    ("login", &["`login` waited", "a spawned task, where `check_password` "]),
    ("suggestions", &["`suggest` waited", "task spawned at", "`rank_items` waited", "a timer"]),
    ("payment", &["`back_off` waited", "for a timer."]),
    ("label", &["`print_label` waited", "for a socket."]),
    ("voucher", &["`take_voucher` waited", "for a reply through the redis client."]),
    ("tax", &["`fetch_tax` waited", "/rate/13` for a reply through the hyper client."]),
    ("product", &["`load_reviews` waited", "for a timer"]),
    ("delivery", &["`deadline` waited", "for a timer"]),
    ("checkout", &["`reserve_stock` waited", "`GET /stock/{id}` in", "`take_stock`", "by `recount_stock`"]),
    ("shipping", &["`estimate_shipping` waited", "`GET /route/{id}` in", "`plan_route`", "a timer"]),
    ("search", &["`search` could not run", "`rebuild_index` held its worker"]),
];

#[track_caller]
fn assert_verdicts(report: &Value) {
    let findings = report["findings"].as_array().unwrap();
    let verdicts =
        Vec::from_iter(findings.iter().map(|finding| finding["verdict"].as_str().unwrap()));
    for (route, parts) in VERDICTS {
        let title = format!("`http.request` for `GET /{route}/{{id}}` took");
        let has_parts = |verdict: &&str| {
            let mut parts = [&*title].into_iter().chain(parts.iter().copied());
            parts.try_fold(*verdict, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        assert!(verdicts.iter().any(has_parts), "{route}: {verdicts:#?}");
    }
    // A child, a holder, a branch and the other service's request are parts of those findings.
    for part in
        ["rank_items", "render_invoice", "ask_courier", "refresh_sessions", "check_password"]
    {
        let is_planted = |finding: &&Value| number(&finding["duration_ns"]) > 290_000_000;
        assert!(
            !findings.iter().filter(is_planted).any(|finding| finding["name"] == part),
            "{verdicts:#?}"
        );
    }
}

#[test]
#[ignore = "needs Redis"]
fn explain_names_each_fault_from_the_rings_and_from_the_history() {
    let sandbox = Sandbox::new();
    sandbox.rte(&["record", "-o", "shop.rte", "--", example("services")]).text();
    assert_verdicts(&sandbox.rte(&["explain", "--json", "--top", "999", "shop.rte"]).json());

    let small = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    small.record_program(example("services"), &[]);
    let report = small.rte(&["explain", "--json", "--top", "999", small.rings()]).json();
    let kept = report["findings"].as_array().unwrap().iter().filter(|found| found["kept"] == true);
    assert!(kept.count() >= 14, "{report:#}");
    assert_verdicts(&report);
}
