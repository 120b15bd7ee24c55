//! `rte stats --require`

use serde_json::json;

use super::assert_says;
use crate::support::{Run, Sandbox, parse_json};

struct Recorded(Sandbox, String);

impl Recorded {
    fn new(arguments: &str) -> Self {
        Self::in_sandbox(Sandbox::new(), arguments)
    }

    fn in_sandbox(sandbox: Sandbox, arguments: &str) -> Self {
        let sandbox = sandbox.with_simulated_clock();
        let file = sandbox.record(&format!("version {arguments}"));
        Self(sandbox, file)
    }

    fn stats(&self, flags: &[&str]) -> Run {
        self.0.rte(&[&["stats", &self.1], flags].concat())
    }

    #[track_caller]
    fn check(&self, requirement: &str, status: i32, phrase: &str) {
        assert_says(&self.stats(&["--require", requirement]), status, &[phrase]);
    }
}

#[test]
fn the_status_says_whether_each_requirement_holds() {
    let run = Recorded::new("failing 20");
    run.check(
        "db.query p50 < 11ms",
        0,
        "`db.query p50 < 11ms` holds: `db.query` has p50 10.0 ms\n",
    );
    run.check(
        "db.query p50<9ms",
        1,
        "`db.query p50<9ms` does not hold: `db.query` has p50 10.0 ms",
    );
    run.check("load cart p75 >= 20ms", 0, "`load cart` has p75 20.");
    run.check("* max < 90ms", 1, "does not hold: `startup` has max 100 ms\n");
    run.check("DB.* count = 40", 0, "has count 40");
    run.check("request errors = 0", 1, "has errors 1");
    run.check("request errors <= 5%", 0, "has errors 1 of 20");
    run.check("request self/call < 21ms", 0, "has self/call 20.");
    run.check("queue.depth max <= 4", 0, "`queue.depth` has max 4");
    let both = run.stats(&["--require", "job count > 99", "--require", "job count > 9"]);
    assert_says(&both, 1, &["> 99` does not hold", "> 9` holds"]);
}

#[test]
fn what_cannot_be_checked_fails() {
    let run = Recorded::new("none 3");
    run.check("db.qeury p99 < 1s", 1, "matches `db.qeury`; did you mean `db.query`?");
    run.check("cache.* count = 0", 1, "nothing that was recorded matches `cache.*`");
    run.check("request bytes < 1MiB", 1, "does not count allocations");
    run.check("request p99 < 500", 1, "the limit needs a unit");
    run.check("queue.depth p99 < 5", 1, "is not a span, and has no p99");
    run.check("request p99 < 1s", 0, "of only 3 instances");
    run.stats(&["--require", "request < 1s"]).assert_error(2, &["does not end in a statistic"]);
}

#[test]
fn a_span_cannot_pass_by_never_ending() {
    Recorded::new("stuck 20").check("task p50 < 1h", 1, "no instance has ended");

    let run = Recorded::new("one-stuck 20");
    run.check("task max < 100ms", 1, "but that leaves out 1 unfinished instance");
    run.check("task p99 < 100ms", 1, "but that leaves out 1 unfinished instance");
    run.check("task p50 < 100ms", 0, "holds");
    run.check("task max < 1h", 0, "holds");
    run.check("task unfinished = 0", 1, "has unfinished 1");
}

#[test]
fn lost_records_fail_only_the_limits_that_they_could_break() {
    let small_rings = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64KiB");
    let run = Recorded::in_sandbox(small_rings, "failing 2000");
    run.check("request errors = 0", 1, "has errors 0, but records were lost");
    run.check("request count > 10", 0, "holds");
    run.check("request p50 < 1s", 0, "in the records that were not lost");
    run.stats(&["--since", "1s", "--require", "request errors = 0"]).text();

    let lifetime = |requirement| run.stats(&["--lifetime", "--require", requirement]);
    assert_says(&lifetime("request errors = 0"), 1, &["has errors 1"]);
    assert_says(&lifetime("request count = 2,000"), 0, &["holds"]);
    assert_says(&lifetime("request self < 1h"), 1, &["`--lifetime` does not have that figure"]);
}

#[test]
fn json_has_the_results_also_for_rows_that_top_leaves_out() {
    let run = Recorded::new("none 20");
    for flag in ["--lifetime", "--top=1"] {
        let output = run.stats(&["--json", flag, "--require", "startup count > 1"]);
        let result = &parse_json(&output.stdout)["requirements"][0];
        let found = json!([output.status, result["holds"], result["matches"][0]["value"]]);
        assert_eq!(found, json!([1, false, 1]), "{flag}");
    }
}

#[test]
fn a_launched_program_that_fails_keeps_its_status() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let launch =
        |requirement| sandbox.launch(&["stats", "--require", requirement], "version none x");
    assert_says(&launch("startup count = 1"), 101, &["holds"]);
    assert_says(&launch("request count = 1"), 101, &["does not hold"]);
}
