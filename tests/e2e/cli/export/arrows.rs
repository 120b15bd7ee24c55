//! The arrows of a timeline.

use super::trace::Viewer;
use super::{dump, times};
use crate::support::{Sandbox, named, number};

in_every_viewer!(spawn_wake_and_follows_from, ends_outside_the_window, call_to_another_process);

const SPAWN: &str = "event span.link on spawner -> poll tokio.task on first";
const WAKE: &str = "event task.wake on waker -> poll tokio.task on second";
/// `batch` follows from `cause` too, but began before it.
const FOLLOWS: &str = "async cause -> async effect";

fn arrows(viewer: Viewer, sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let mut arrows = viewer.load(sandbox, args).arrows;
    arrows.sort();
    arrows
}

fn spawn_wake_and_follows_from(viewer: Viewer) {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("linked-tasks");
    assert_eq!(arrows(viewer, &sandbox, &[&file]), [FOLLOWS, SPAWN, WAKE]);

    let (trace, records) = (viewer.load(&sandbox, &[&file]), dump(&sandbox, &[&file]).into());
    let (wake, record) = (trace.only("event", "task.wake"), named(&records, "task.wake"));
    assert_eq!(wake.begin_ns, number(&record["time_ns"]) - number(&record["value"]["delay_ns"]));
    assert_eq!(wake.args["waited_ns"], record["value"]["waited_ns"]);
    assert!(!wake.args.to_string().contains("detail"), "{wake:#?}");
}

fn ends_outside_the_window(viewer: Viewer) {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("linked-tasks");
    let records = dump(&sandbox, &[&file]);
    let after_first = |time_ns: u64| format!("{}ns", time_ns - number(&records[0]["time_ns"]));
    let [first_ns, second_ns] =
        ["begin", "resume"].map(|kind| times(&records, kind, "tokio.task")[0]);
    let from = |time_ns| arrows(viewer, &sandbox, &[&file, "--from", &after_first(time_ns - 1)]);
    assert_eq!(from(first_ns), [FOLLOWS, WAKE]);
    assert_eq!(from(second_ns), [FOLLOWS]);
    let early = viewer.load(&sandbox, &[&file, "--to", &after_first(second_ns - 1)]);
    assert_eq!(early.arrows, [SPAWN]);
    assert_eq!(viewer.load(&sandbox, &[&file, "--filter", "-tokio.task,-cause"]).arrows, [""; 0]);
}

fn call_to_another_process(viewer: Viewer) {
    let sandbox = Sandbox::new().with_simulated_clock();
    let [client, server] = ["calling-service", "called-service"].map(|name| sandbox.record(name));
    let trace = viewer.load(&sandbox, &[&client, &server]);
    assert_eq!(trace.arrows, ["span http.client on caller -> span http.request on matching"]);
    for alone in [client, server] {
        assert_eq!(viewer.load(&sandbox, &[&alone]).arrows, [""; 0]);
    }
}
