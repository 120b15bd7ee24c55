//! The output of `programs/contract.rs`, which uses the released API.

use crate::support::{Run, Sandbox};

const EXPECTED: &[&str] = &[
    "eio.context-switch 3",
    "404",
    "users",
    "startup ()",
    "named.at-run-time 7",
    "startup ()",
    "200 /users",
    "contract::parse ()",
    "contract::parse ()",
    "http.handle { id: 9, size: 4 }",
    "http.handle ()",
    "0 records were overwritten before they were read",
    r#"Histogram { unit: "ms", buckets: [1, 2] }"#,
];

#[test]
fn the_consumer_prints_what_the_producer_wrote() {
    let run = Run::of(&mut Sandbox::new().command(env!("CARGO_BIN_EXE_contract")));
    assert_eq!(run.text().lines().collect::<Vec<_>>(), EXPECTED);
    assert_eq!(run.stderr, "");
}
