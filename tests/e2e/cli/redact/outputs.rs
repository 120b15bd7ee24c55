//! No output has a secret, though each has some without the flag.

use std::collections::BTreeSet;

use prost::Message;

use super::search::{secrets_in, unpacked};
use super::{GLOBS, PLACES, sandbox};
use crate::ocaml::eio_file::{EioFile, PROMISE};
use crate::serve::collector::Collector;
use crate::support::samples::{FULL_SAMPLING, Slice, save_with_samples};
use crate::support::{Run, Sandbox, Serving, wait_until};

/// What the history keeps: the fields of spans, but not those of events.
const KEPT: &str =
    "open begin late err cut key route recorded otel instrument waker path #begin #trace";

fn set(places: &str) -> BTreeSet<String> {
    places.split_whitespace().map(String::from).collect()
}

#[track_caller]
fn printed(run: &Run) -> Vec<u8> {
    [run.text(), &run.stderr].concat().into_bytes()
}

/// The secrets in all that a command prints, and in the file that it writes after `-o`.
#[track_caller]
fn found(sandbox: &Sandbox, command: &str, more: &[&str]) -> BTreeSet<String> {
    let mut bytes = printed(&sandbox.rte(&[&Vec::from_iter(command.split(' ')), more].concat()));
    if let Some((_, output)) = command.split_once("-o ") {
        bytes.extend(unpacked(&sandbox.path(output)));
    }
    secrets_in(&bytes)
}

/// Each command must show at least these secrets of `source`, and with `globs` none at all.
#[track_caller]
fn check(sandbox: &Sandbox, source: &str, globs: &[&str], commands: &[(&str, &str)]) {
    for (command, places) in commands {
        let control = found(sandbox, command, &[source]);
        assert!(control.is_superset(&set(places)), "`{command}` of {source} has only {control:?}");
        for globs in globs {
            let leaked = found(sandbox, command, &[source, "--redact", globs]);
            assert_eq!(leaked, set(""), "`{command}` of {source}, with {globs}");
        }
    }
}

#[test]
fn no_output_has_a_secret_of_the_rings() {
    let sandbox = sandbox();
    let file = sandbox.record("secrets 0");
    sandbox.rte(&["snapshot", &file, "-o", "plain.rte"]).text();
    let verdicts = "begin late route otel waker path #begin";
    let commands = [
        ("dump", PLACES),
        ("dump --json", &format!("{PLACES} (bytes)")),
        ("stats", "otel #int"),
        ("stats --json", "otel #int"),
        ("stats --lifetime", "key route otel path"),
        ("stats --lifetime --json", "key route otel path"),
        ("stats --by password", "begin"),
        ("stats --tree", "otel"),
        ("explain --by pin", "#begin"),
        ("diff plain.rte", "otel #int"),
        ("diff --json plain.rte", "otel #int"),
        ("diff --markdown plain.rte", "otel #int"),
        ("top", "otel #int"),
        ("top --json", "otel #int"),
        ("explain", "begin"),
        ("explain --json", verdicts),
        ("explain --span http.request", "waker path"),
        ("stack", "open panic"),
        ("stack --json", "open panic"),
        ("snapshot -o out.rte", PLACES),
        ("record -o recorded.rte", PLACES),
        ("export -o out.json", PLACES),
        ("export -o out.pftrace", PLACES),
        ("export -o out.parquet", PLACES),
        ("export -o out.html", verdicts),
        ("export -o out.svg", "otel"),
        ("export -o out.folded", "otel"),
        ("export -o out.pb.gz", "otel"),
    ];
    check(&sandbox, &file, &[GLOBS], &commands);
    let whole = [("dump --json", PLACES), ("snapshot -o out.rte", PLACES)];
    check(&sandbox, "plain.rte", &[GLOBS, "*,trace_id"], &whole);
}

#[test]
fn no_output_has_a_secret_of_the_history() {
    let sandbox = sandbox().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let mut live = sandbox.start("secrets 20000");
    sandbox.rte(&["snapshot", &live.pid(), "-o", "plain.rte"]).text();
    assert_eq!(found(&sandbox, "dump", &["plain.rte"]), set(""), "the rings have wrapped");
    let commands = [
        ("stats --lifetime", "key route otel path"),
        ("explain --json", "begin late route otel waker path #begin"),
        ("stack", "open"),
        ("export -o out.html", "open begin late route otel #begin"),
        ("snapshot -o out.rte", KEPT),
        ("export -o out.json", "begin late err cut key route otel path #begin"),
        ("export -o out.pftrace", "begin late err cut key route otel path #begin"),
    ];
    check(&sandbox, &live.pid(), &[GLOBS], &commands);
    live.kill();
    check(&sandbox, "plain.rte", &[GLOBS, "*,trace_id"], &commands);

    // What is left of the history still serves.
    let explained = sandbox.rte(&["explain", "out.rte", "--span", "login"]);
    assert!(explained.text().contains("password: (redacted), pin: (redacted)"), "{explained:#?}");
}

#[test]
fn a_launched_program_leaves_no_secret_in_a_watch_or_in_rotated_files() {
    let sandbox = sandbox();
    for (folder, flags) in [("plain", &[][..]), ("redacted", &["--redact", GLOBS])] {
        // The file starts after `session` began, and so has that span in its prelude.
        let watch = ["watch", "--when", "note fires", "--before", "10ms", "-o", folder];
        let run = sandbox.launch(&[&watch, flags].concat(), "secrets 0");
        // The program prints its own panic to the standard error that it shares with `rte`.
        let own = run.stderr.replacen("\nSECRET-panic\n", "", 1);
        let watched =
            secrets_in(&[run.text().into(), own.into(), unpacked(&sandbox.path(folder))].concat());

        let parts = sandbox.path(format!("{folder}-parts"));
        std::fs::create_dir(&parts).unwrap();
        let first = format!("{folder}-parts/run.rte");
        let record = ["record", "--max-size", "1M", "-o", &first];
        sandbox.launch(&[&record, flags].concat(), "secrets 0").text();
        let rotated = secrets_in(&unpacked(&parts));
        if flags.is_empty() {
            assert!(watched.is_superset(&set("open unnamed serde #int")), "{watched:?}");
            assert_eq!(rotated, set(PLACES));
        } else {
            assert_eq!([watched, rotated], [set(""), set("")]);
        }
    }
}

#[test]
fn no_trace_or_metric_has_a_secret() {
    for (ring_size, ticks) in [("1M", 0), ("64K", 20000)] {
        let sandbox = sandbox().with_env("RUNTIME_EVENTS_RING_SIZE", ring_size);
        let live = sandbox.start(&format!("secrets {ticks}"));
        let served = |flags: &[&str]| {
            let collector = Collector::start([]);
            let sources = [&live.pid(), "--otlp", &collector.url, "--slower-than", "100ms"];
            let serving = Serving::start(&sandbox, &[&sources, flags].concat());
            wait_until("all is read", || serving.page().contains("event=\"login\""));
            wait_until("the last slow span is sent", || {
                let spans = collector.spans();
                spans.iter().any(|span| ["GET", "http.request"].contains(&span.name.as_str()))
            });
            let (page, run) = (serving.page(), serving.stop());
            let bodies =
                collector.received().into_iter().flat_map(|sent| sent.request.encode_to_vec());
            [page.into_bytes(), bodies.collect(), printed(&run)].map(|bytes| secrets_in(&bytes))
        };
        let [metrics, traces, _] = served(&[]);
        assert!(ticks > 0 || metrics.contains("#int"), "{metrics:?}");
        assert!(traces.is_superset(&set("begin late route otel path #begin #trace")), "{traces:?}");
        assert_eq!(served(&["--redact", GLOBS]), [set(""), set(""), set("")]);
    }
}

#[test]
fn no_output_has_a_secret_of_an_ocaml_program() {
    let (sandbox, mut file) = (Sandbox::new(), EioFile::default());
    file.at(0, 0).with_id("eio.create_cc", 0, [6]).fork(1, 0).at(0, 1).fork(2, 0);
    file.with_id("eio.name", 2, "SECRET-key").enter("SECRET-begin").bytes("eio.log", "SECRET-log");
    file.with_id("eio.create_obj", 3, [PROMISE]).with_id("eio.name", 3, "SECRET-waker");
    file.bytes("app.card", "SECRET-unnamed").int("app.pin", 4711).int("eio.try_get", 3);
    file.suspend("Promise.await").sleep(20).run(2).int("eio.get", 3).at(0, 30).leave();
    file.with_id("eio.error", 0, "SECRET-err").exit(2).run(1).exit(1);
    let (file, all) = (file.save(&sandbox), "key begin log waker unnamed err");
    let commands = [
        ("dump", "key begin log err"),
        ("stats", "begin"),
        ("export -o out.json", "begin log"),
        ("snapshot -o out.rte", all),
    ];
    check(&sandbox, &file, &["*", "name,message,error,app.card,pin"], &commands);

    let dump = sandbox.rte(&["dump", "--json", "out.rte"]).json_lines();
    let value = |name| dump.iter().find(|record| record["name"] == name).unwrap()["value"].clone();
    assert_eq!(value("eio.log")["message"], "(redacted)");
    assert_eq!([value("app.card"), value("app.pin")], ["(redacted)", "(redacted)"]);
    let durations = |flags: &[&str]| {
        let stats = sandbox.rte(&[&["stats", "--json", &file], flags].concat()).json();
        stats["spans"].as_array().unwrap().iter().map(|row| row["max_ns"].as_u64()).max()
    };
    assert_eq!(durations(&["--redact", "*"]), durations(&[]));
}

#[test]
fn the_target_of_a_blocked_call_has_a_name() {
    let sandbox = sandbox();
    let file = sandbox.record("job-recurses");
    let naps = Slice::all_in(&file).into_iter().filter(|slice| slice.name == "nap");
    let call = ["read", "file", "/home/SECRET-path"];
    let samples = naps.flat_map(|nap| nap.blocked(call, &["read", "app::load"])).collect();
    save_with_samples(&file, (FULL_SAMPLING, samples), &sandbox.path("sampled.rte"));
    let commands =
        ["explain", "snapshot -o out.rte", "export -o out.pftrace", "export -o out.folded"];
    check(&sandbox, "sampled.rte", &["blocked.target", "*"], &commands.map(|line| (line, "path")));
}
