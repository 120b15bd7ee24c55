//! Runs that crash, fail or hang, which times alone would call unchanged or better.

use serde_json::json;

use super::{Versions, assert_says};
use crate::support::{named, parse_json};

#[test]
fn a_launched_program_that_fails_does_not_pass() {
    let Versions(sandbox) = &Versions::new();
    for (change, status, heading, why) in [
        ("killed", 137, "crashed", "was killed by `SIGKILL`."),
        ("panic", 101, "crashed", "panicked."),
        ("status", 3, "failed", "its program failed."),
    ] {
        let diff = |flags: &[&str]| {
            let args = [&["diff", "old.json", "--fail-over", "20%"], flags].concat();
            let run = sandbox.launch(&args, &format!("version {change} 20"));
            assert_says(&run, status, &["partial: ", why, "since the new run did not end well"]);
            run.stdout
        };
        let (text, markdown) = (diff(&[]), diff(&["--markdown"]));
        let heading = format!("### Span comparison failed: the new run {heading}");
        assert!(markdown.starts_with(&heading), "{markdown}");
        assert!([text, markdown].iter().all(|out| out.contains(why) && !out.contains("passed")));
        assert_eq!(parse_json(&diff(&["--json"]))["passed"], false);
    }
}

#[test]
fn a_saved_run_says_that_it_died() {
    let versions = Versions::new();
    let run = versions.diff("panic", &["--fail-over", "20%", "--json"]);
    assert_says(&run, 1, &["The new run is partial: `scenario` (pid "]);
    let new = &parse_json(&run.stdout)["new"];
    assert_eq!(json!([new["partial"], new["processes"][0]["died_of"]]), json!([true, "panic"]));
    assert!(!versions.diff_saved(&[]).text().contains("lost"));

    // Nothing tells which signal it was, and a server is often stopped by one.
    assert_says(&versions.diff("killed", &["--fail-over", "20%"]), 0, &["new run may be partial"]);
    versions.save("old.json", "panic 20");
    assert_says(&versions.diff("panic", &["--fail-over", "20%"]), 0, &["old run is partial"]);
}

#[test]
fn a_span_that_fails_fast_is_not_better() {
    let versions = Versions::new();
    let sentence = "`request`: errors rose from 0 of 20 to 20 of 20.";
    let text = versions.diff("refusing", &[]);
    assert_says(&text, 0, &[sentence, "more errors"]);
    assert!(!text.stdout.contains("faster"), "{}", text.stdout);
    let markdown = versions.diff_saved(&["--markdown"]).stdout;
    assert!(markdown.contains(sentence) && !markdown.contains("better"), "{markdown}");
    let run = versions.diff_saved(&["--json"]);
    assert_says(&run, 0, &[sentence]);
    assert_eq!(named(&parse_json(&run.stdout)["spans"], "request")["more_errors"], true);

    assert!(!versions.diff("failing", &[]).text().contains("errors rose"), "one may be chance");
}

#[test]
fn an_instance_that_hangs_is_named() {
    let versions = Versions::new();
    let sentence = "`task`: unfinished instances rose from 0 to 1; one was open for ";
    assert_says(&versions.diff("one-stuck", &[]), 0, &[sentence]);
    let markdown = versions.diff_saved(&["--markdown"]).stdout;
    assert!(markdown.contains(sentence) && markdown.contains(": 1 worse"), "{markdown}");

    versions.save("old.json", "one-stuck 20");
    assert!(!versions.diff_saved(&[]).text().contains("instances rose"));
}
