//! The output of a finished program, and assertions on it.

use std::process::Command;

use serde_json::Value;

/// A finished program.
#[derive(Debug)]
pub struct Run {
    /// The exit status, or `None` if a signal killed the program.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Runs a command to completion.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn text(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        &self.stdout
    }

    /// Asserts success, and parses standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        parse_json(self.text())
    }

    /// Asserts success, and parses each line of standard output as JSON.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.text().lines().map(parse_json).collect()
    }

    /// Asserts this exit status and exactly one error line, which contains each of `phrases`.
    #[track_caller]
    pub fn assert_error(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        assert!(
            self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1,
            "{self:#?}"
        );
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no `{phrase}` in: {}", self.stderr);
        }
    }
}

/// Parses JSON, and asserts that no object has a key twice.
#[track_caller]
pub fn parse_json(text: &str) -> Value {
    let value: Value =
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in: {text}"));
    // Parsing keeps one member for each key, and each member has a colon outside the strings.
    let members = |json: &str| -> usize {
        let plain = json.replace(r"\\", "").replace(r#"\""#, "");
        plain.split('"').step_by(2).map(|outside| outside.matches(':').count()).sum()
    };
    assert_eq!(members(text), members(&value.to_string()), "a key is repeated in: {text}");
    value
}

/// The unsigned integer in `value`. Panics otherwise, so that a missing key cannot pass a test.
#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not an unsigned integer"))
}

/// The object in a JSON array that has this `name`.
#[track_caller]
pub fn named<'a>(array: &'a Value, name: &str) -> &'a Value {
    let found = array.as_array().and_then(|items| items.iter().find(|item| item["name"] == name));
    found.unwrap_or_else(|| panic!("nothing is named `{name}` in {array:#}"))
}
