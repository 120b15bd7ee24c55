//! Hostile, empty and very large inputs.

use std::fs;

use serde_json::{Value, json};

use super::super::export;
use super::{data_text, field, index, list, outline, report, simulated, texts, tree_of};
use crate::support::{Sandbox, named, number};

fn roomy() -> Sandbox {
    simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "64M")
}

fn left_out(report: &Value) -> String {
    report["about"]["left_out"].to_string()
}

#[test]
fn text_stays_text_and_numbers_stay_exact() {
    let sandbox = simulated();
    let report = report(&sandbox, &[&sandbox.record("report-hostile")]);
    let (tree, _) = tree_of(&report, &report["findings"][0]);
    assert_eq!(
        outline(tree),
        ["<img src=x onerror=alert(3)>", " </script>`child`", r#"  "log"\n"#]
    );
    let fields = json!([
        ["id", "18446744073709551615"],
        ["least", "-9223372036854775808"],
        ["ratio", "NaN"],
        ["markup", "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>"],
        ["quotes", "\"'`\\ &amp; @DATA@ ${x}"],
        ["controls", r"a\n\u{0}\u{1b}[2J\u{9b}\u{2028}\u{202e}z"],
    ]);
    assert_eq!(tree["rows"][0]["fields"], fields);
    assert!(tree["thread"].as_str().unwrap().starts_with(r"</script>\u{7}"));
    let gauge = named(&report["counters"], r"<!--gauge\u{202e}");
    assert_eq!(gauge["doc"], "</script><b>Documented</b>");
    let points = &gauge["lines"][0]["points"];
    assert!(list(points).iter().all(Value::is_number) && points[3] == f64::MAX);
    assert_eq!(
        named(&report["counters"], "largest")["figures"][3][1],
        "18,446,744,073,709,551,615"
    );
    let page = fs::read_to_string(sandbox.path("report.html")).unwrap();
    assert!(!data_text(&page).contains(|c: char| c.is_control() || "\u{2028}\u{202e}".contains(c)));
}

#[test]
fn a_redacted_value_is_nowhere_and_the_report_says_so() {
    let sandbox = simulated();
    let file = sandbox.record("report-hostile");
    let report = report(&sandbox, &[&file, "--redact", "markup,message,error"]);
    assert!(!report.to_string().contains("alert(1)"));
    assert!(left_out(&report).contains("`--redact markup,message,error`"));
}

#[test]
fn the_extension_or_the_flag_chooses_the_format() {
    let sandbox = simulated();
    let file = sandbox.record("kinds");
    let page = fs::read_to_string(export(&sandbox, "a.html", &[&file])).unwrap();
    assert_eq!(fs::read_to_string(export(&sandbox, "b.HTM", &[&file])).unwrap(), page);
    assert_eq!(sandbox.rte(&["export", &file, "--format", "html", "-o", "-"]).text(), page);
}

#[test]
fn an_empty_input_gives_a_page_that_says_what_to_do() {
    let sandbox = simulated();
    let empty = |args: &[&str]| report(&sandbox, args)["about"]["empty"].to_string();
    assert!(empty(&["--", "true"]).contains("RUNTIME_EVENTS_START=1"));
    let file = sandbox.record("report-served 12 plain");
    assert!(empty(&[&file, "--filter", "absent"]).contains("`rte list`"));
    assert!(empty(&[&file, "--from", "1h"]).contains("the input covers"));
    let run = sandbox.rte(&["export", &file, "-o", "a.html", "--from", "1h"]);
    assert!(run.stderr.contains("warning: the report is empty"), "{run:?}");
}

#[test]
fn many_requests_keep_the_slow_the_failed_and_an_even_sample() {
    let sandbox = roomy();
    let report = report(&sandbox, &[&sandbox.record("report-served 39000 plain")]);
    let (slow, _) = tree_of(&report, &report["findings"][0]);
    assert_eq!((field(&slow["rows"][0], "id"), outline(slow).len()), (Some("26000"), 4));
    assert_eq!(outline(&report["trees"][index(&slow["typical"])]), outline(slow));
    let id = |tree: &Value| field(&tree["rows"][0], "id").unwrap().parse::<u32>().unwrap();
    let ids = Vec::from_iter(list(&report["trees"]).iter().map(id));
    assert!(ids.contains(&3) && ids.len() > 20_000, "{}", ids.len());
    assert!(ids.windows(2).all(|pair| (1..=8).contains(&(pair[1] - pair[0]))));
    assert_eq!(report["trees_read"], 39_000);
    let said = left_out(&report);
    assert!(said.contains("of the 39,000 span trees") && said.contains("--where"), "{said}");
}

#[test]
fn huge_fields_do_not_crowd_out_the_finding() {
    let sandbox = roomy();
    let report = report(&sandbox, &[&sandbox.record("report-bulky 2000")]);
    let (slow, culprit) = tree_of(&report, &report["findings"][0]);
    assert_eq!((outline(slow).len(), &culprit["name"]), (6, &"store".into()));
    assert_eq!(field(&slow["rows"][0], "text"), Some(&*"<".repeat(600)));
    assert_eq!(list(&report["trees"]).len(), 2000);
    assert!(left_out(&report).contains("only their first row"));
}

#[test]
fn thousands_of_names_lose_the_least_telling_rows_and_no_time() {
    let sandbox = roomy();
    let file = sandbox.record("span-names 5");
    let (report, stats) =
        (report(&sandbox, &[&file]), sandbox.rte(&["stats", "--json", &file]).json());
    let names = texts(&report["spans"], "name");
    assert!(names.len() > 1000 && texts(&stats["spans"], "name").starts_with(&names));
    assert_eq!(report["findings"][0]["name"], "span.4711");
    let self_ns = |rows: &Value| list(rows).iter().map(|row| number(&row["self_ns"])).sum::<u64>();
    assert_eq!(self_ns(&report["flame"]), self_ns(&stats["spans"]));
    assert!(left_out(&report).contains("of the 7,500 span names"));

    let report = self::report(&sandbox, &[&sandbox.record("many-names")]);
    assert!(left_out(&report).contains("counters are listed"), "{}", left_out(&report));
}

#[test]
fn very_deep_stacks_and_many_open_spans_fit() {
    let sandbox = roomy();
    for order in ["inwards", "outwards", "never"] {
        let report = report(&sandbox, &[&sandbox.record(&format!("many-guards 5000 {order}"))]);
        assert!(list(&report["trees"]).iter().all(|tree| list(&tree["rows"]).len() < 2100));
        assert!(number(&report["trees_read"]) > 0, "{order}");
    }
    assert_eq!(report(&sandbox, &[&sandbox.record("fat-futures 10000")])["trees_read"], 10_000);
}
