//! Makes the reports that the tests in `report/tests` click through, and runs those tests.

use std::fs;

use super::{an_hour_later, simulated};
use crate::support::{OcamlFixture, Run, Sandbox, peers, repository};

#[test]
#[ignore = "needs Node and Chromium"]
fn the_page_works_in_a_browser() {
    let (sandbox, later, real_time) = (simulated(), an_hour_later(), Sandbox::new());
    let http = repository("tests/fixtures/explain/http-quiet.rte").display().to_string();
    let ocaml = OcamlFixture::load().save(&sandbox);
    for (name, source) in [
        ("http", &http),
        ("ocaml", &ocaml),
        ("served", &sandbox.record("report-served 300 routes")),
        ("hostile", &sandbox.record("report-hostile")),
        ("stuck", &sandbox.record("report-stuck")),
        ("counters", &sandbox.record("meanings")),
        ("waits", &sandbox.record("waits mutex")),
        ("later", &later.record("waits mutex")),
        ("crash", &real_time.record("crash segv")),
    ] {
        sandbox.rte(&["export", source, "-o", &format!("{name}.html")]).text();
    }
    sandbox.launch(&["export", "-o", "many.html"], "report-served 40000 routes").text();
    sandbox.rte(&["export", "-o", "empty.html", "--", "true"]).text();
    for (name, args) in [
        ("http.explain", &["explain", "--json", &http][..]),
        ("http.stats", &["stats", &http]),
        ("ocaml.gc-stats", &["gc-stats", "--json", &ocaml]),
    ] {
        fs::write(sandbox.path(name), sandbox.rte(args).text()).unwrap();
    }

    let mut node = peers::installed("node", "node");
    node.args(["--test", "--test-concurrency=1", "tests/*.test.js"])
        .current_dir(repository("report"));
    node.env("REPORTS", sandbox.path("")).env("CHROMIUM", peers::system("chromium").get_program());
    assert!(!Run::of(&mut node).text().contains("# pass 0"));
}
