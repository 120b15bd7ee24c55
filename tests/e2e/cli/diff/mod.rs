//! `rte diff`, and `rte stats --require`.

mod changes;
mod gate;
mod inputs;
mod markdown;
mod problems;
mod require;

use std::fs;

use serde_json::Value;

use crate::support::{Run, Sandbox, parse_json};

/// Runs of the scenario `version`, of which `old.json` has no change.
struct Versions(Sandbox);

impl Versions {
    fn new() -> Self {
        let versions = Self(Sandbox::new().with_simulated_clock());
        versions.save("old.json", "none 20");
        versions
    }

    fn save(&self, file: &str, arguments: &str) {
        let ring_file = self.0.record(&format!("version {arguments}"));
        self.0.rte(&["stats", "--json", "-o", file, &ring_file]).text();
    }

    /// Compares the version with this change, which it saves as `new.json`.
    fn diff(&self, change: &str, flags: &[&str]) -> Run {
        self.save("new.json", &format!("{change} 20"));
        self.diff_saved(flags)
    }

    fn diff_saved(&self, flags: &[&str]) -> Run {
        self.0.rte(&[&["diff", "old.json", "new.json"], flags].concat())
    }

    fn text_of(&self, file: &str) -> String {
        fs::read_to_string(self.0.path(file)).unwrap()
    }

    fn edit(&self, file: &str, change: impl FnOnce(&mut Value)) {
        let mut json = parse_json(&self.text_of(file));
        change(&mut json);
        fs::write(self.0.path(file), json.to_string()).unwrap();
    }
}

fn names(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

/// Asserts the exit status, and that standard output or standard error has each phrase.
#[track_caller]
fn assert_says(run: &Run, status: i32, phrases: &[&str]) {
    let all = format!("{}{}", run.stdout, run.stderr);
    assert_eq!(run.status, Some(status), "{all}");
    phrases.iter().for_each(|phrase| assert!(all.contains(phrase), "no `{phrase}` in:\n{all}"));
}
