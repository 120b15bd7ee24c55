//! Profiles, as `go tool pprof` reads them.

use std::collections::BTreeMap;

use super::{MS, Profiled, unnamed};
use crate::support::{Run, peers};

fn export(run: &Profiled, args: &[&str]) {
    run.sandbox.rte(&[&["export", "-o", "a.pb.gz"], args].concat()).text();
}

fn pprof(run: &Profiled, args: &[&str]) -> String {
    let mut go = peers::installed("go", "go");
    // Otherwise Go keeps its caches and counters in the home folder.
    go.env("HOME", run.sandbox.path("home")).env("GOTELEMETRY", "off").env_remove("GOROOT");
    let report = Run::of(go.args(["tool", "pprof"]).args(args).arg(run.sandbox.path("a.pb.gz")));
    assert_eq!(report.stderr, "", "{args:?}");
    report.text().into()
}

/// The flat and cumulative nanoseconds of each row of `-top`.
fn top(run: &Profiled, args: &[&str]) -> BTreeMap<String, [u64; 2]> {
    let report = pprof(run, &[&["-top", "-unit=ns", "-nodefraction=0"], args].concat());
    let rows = report.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    BTreeMap::from_iter(rows.map(|row| {
        let cells = Vec::from_iter(row.split_whitespace());
        let ns = |at: usize| cells[at].trim_end_matches("ns").parse().unwrap();
        (cells[5..].join(" "), [ns(0), ns(3)])
    }))
}

fn flat_ms(rows: &BTreeMap<String, [u64; 2]>) -> Vec<(&str, u64)> {
    rows.iter().filter(|(_, ns)| ns[0] > 0).map(|(name, ns)| (&**name, ns[0] / MS)).collect()
}

#[test]
#[ignore = "needs pprof"]
fn each_kind_of_time_is_a_sample_type() {
    let run = Profiled::with_usual_samples();
    export(&run, &["run.rte"]);
    let wall = top(&run, &[]);
    let folded = run.folded(&["run.rte"]);
    assert_eq!(wall.values().map(|ns| ns[0]).sum::<u64>(), folded.values().sum::<u64>());
    let own_ns = folded["scenario;request;validate"];
    assert_eq!(wall["span validate"], [own_ns, own_ns + 17 * MS]);
    assert_eq!(wall["app::check (inline)"], [0, 12 * MS]);
    assert_eq!(wall["(outer frames missing)"], [0, 3 * MS]);

    let running = [(&*unnamed(), 4), ("app::walk", 3), ("mio::poll", 5), ("regex::find", 12)];
    assert_eq!(flat_ms(&top(&run, &["-sample_index=running"])), running);
    export(&run, &["run.rte", "--time=blocked"]);
    let blocked = [("blocked in `futex`", 3), (r"blocked in `read` on the file /tmp/a;\nb", 5)];
    assert_eq!(flat_ms(&top(&run, &[])), blocked);
}

#[test]
#[ignore = "needs pprof"]
fn frames_have_their_lines_addresses_and_binaries() {
    let run = Profiled::with_usual_samples();
    export(&run, &["run.rte"]);
    let lines = top(&run, &["-lines", "-sample_index=running"]);
    assert_eq!(lines["app::check src/app.rs:7 (inline)"], [0, 12 * MS]);
    assert_eq!(lines["app::handle src/app.rs:42"], [0, 12 * MS]);
    let raw = pprof(&run, &["-raw"]);
    let address = &unnamed()["app+".len()..];
    for text in [
        format!("{address} M=1 {}", unnamed()),
        format!("/srv/app {} [FN][FL][LN][IN]", "ab".repeat(20)),
        format!("PeriodType: running nanoseconds\nPeriod: {MS}\nTime: 20"),
    ] {
        assert!(raw.contains(&text), "no `{text}` in {raw}");
    }
}

#[test]
#[ignore = "needs pprof"]
fn labels_select_a_thread_or_a_span() {
    let run = Profiled::with_usual_samples();
    export(&run, &["run.rte"]);
    let flat = |focus: &str| {
        let rows = top(&run, &[&format!("-tagfocus={focus}")]);
        Vec::from_iter(flat_ms(&rows).into_iter().map(|(name, ms)| format!("{name} {ms}")))
    };
    assert_eq!(flat("thread=left"), ["app::walk 3", "span chore 1"]);
    assert_eq!(flat("thread=right"), ["span chore 4"]);
    assert_eq!(flat("thread=ringless"), [format!("{} 4", unnamed())]);
    assert_eq!(flat("tid=^4000000$"), flat("thread=ringless"));
    assert_eq!(flat("span=request"), ["span request 10"]);
}

#[test]
#[ignore = "needs pprof"]
fn without_samples_a_profile_has_the_time_in_spans() {
    let run = Profiled::new();
    export(&run, &[&run.ring_file]);
    let (rows, folded) = (top(&run, &[]), run.folded(&[&run.ring_file]));
    let [request, validate, chore] =
        ["request", "request;validate", "chore"].map(|stack| folded[&format!("scenario;{stack}")]);
    let expected = [
        ("span request".into(), [request, request + validate]),
        ("span validate".into(), [validate; 2]),
        ("span chore".into(), [chore; 2]),
    ];
    assert_eq!(rows, expected.into());
    assert!(!pprof(&run, &["-raw"]).contains("blocked"));
}
