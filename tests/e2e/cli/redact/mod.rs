//! `--redact`: what is left of the values, and what people are told. `outputs` searches for leaks.

mod outputs;
mod search;

use std::fs;

use serde_json::{Value, json};

use crate::serve::collector::Collector;
use crate::support::Sandbox;

/// Where the scenario `secrets` has them. Those with `#` are numbers.
const PLACES: &str = "open begin late err cut key route recorded otel instrument waker path nested \
                      item map pair serde unnamed tracing message keyvalue log panic \
                      #begin #enum #map #serde #int #trace";
/// Selects all of those.
const GLOBS: &str = "Password,pin,*token*,user.email,authorization,account.balance,note,message,\
                     error,tenant,uri,otel.name,http.request.path,trace_id";
const REDACTED: &str = "(redacted)";

fn sandbox() -> Sandbox {
    Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_HISTORY_KEY", "tenant")
}

/// The value of the first record of an event that has one.
#[track_caller]
fn value_of(sandbox: &Sandbox, event: &str, args: &[&str]) -> Value {
    let dump = sandbox.rte(&[&["dump", "--json", "--filter", event], args].concat()).json_lines();
    dump.into_iter().find(|record| record["name"] == event).unwrap()["value"].take()
}

#[test]
fn a_value_reads_as_redacted_now_and_in_a_recording_and_the_rest_is_unchanged() {
    let sandbox = sandbox();
    let file = sandbox.record("secrets 0");
    let saved = sandbox.rte(&["snapshot", &file, "--redact", GLOBS, "-o", "out.rte"]);
    assert!(!saved.stderr.contains("warning"), "{saved:#?}");
    for args in [&[&file, "--redact", GLOBS][..], &["out.rte"], &["out.rte", "--redact", GLOBS]] {
        let signup = json!({
            "plan": "free",
            "user": {"email": REDACTED, "card": {"Debit": {"pin": REDACTED}}},
            "devices": [{"token": REDACTED}],
            "headers": {"Authorization": REDACTED, "accept": "text/plain"},
            "pairs": [["authorization", REDACTED]],
            "limits": {"pin": REDACTED, "seats": 3},
            "settings": {"keys": [{"password": REDACTED, "pin": REDACTED}], "theme": "dark"},
        });
        assert_eq!(value_of(&sandbox, "signup", args), signup);
        let login = json!({"name": "alice", "password": REDACTED, "pin": REDACTED});
        assert_eq!(value_of(&sandbox, "login", args), login);
        assert_eq!(value_of(&sandbox, "account.balance", args), REDACTED);

        let stats = sandbox.rte(&[&["stats", "--json"], args].concat()).json();
        assert!(
            !stats["counters"].to_string().contains("account.balance"),
            "it is no counter at 0"
        );
        assert_eq!(crate::support::named(&stats["events"], "account.balance")["count"], 1);
        let lifetime = sandbox.rte(&[&["stats", "--lifetime"], args].concat());
        assert!(lifetime.text().contains("  GET (redacted)"), "{lifetime:#?}");
    }
}

#[test]
fn globs_select_what_people_mean() {
    let sandbox = sandbox();
    let file = sandbox.record("secrets 0");
    for (globs, event, pointer, is_redacted) in [
        (&["EMAIL"][..], "signup", "/user/email", true),
        (&["name", "user"], "signup", "/user", true),
        (&["name; 'user.pin'"], "signup", "/user/card/Debit/pin", true),
        (&["user.pin"], "signup", "/limits/pin", false),
        (&["signup.plan"], "signup", "/plan", true),
        (&["upload.password"], "login", "/password", false),
        (&["login.*"], "login", "/name", true),
        (&["login.*"], "span.fields", "/token", true),
        (&["login.token"], "span.fields", "/token", true),
        (&["user.*"], "span.fields", "/token", false),
        (&["headers.*,-headers.accept"], "signup", "/headers/accept", false),
        (&["headers.*,-headers.accept"], "signup", "/headers/Authorization", true),
        (&["log.*"], "log.info", "/message", true),
        (&["log.*"], "login", "/name", false),
        (&["log.*,-log.info.message"], "log.info", "/message", false),
        (&["http.*"], "http.request", "/path", true),
        (&["-name"], "login", "/name", false),
        (&["-name"], "login", "/pin", true),
        (&["email,-signup"], "signup", "/user/email", true),
        (&["value"], "note", "", true),
        (&["balance"], "account.balance", "", true),
        (&["*"], "http.request", "/trace_id", false),
        (&["*"], "greeting", "/level", false),
    ] {
        let flags = globs.iter().flat_map(|globs| ["--redact", globs]);
        let value = value_of(&sandbox, event, &Vec::from_iter(flags.chain([&*file])));
        assert_eq!(value.pointer(pointer).unwrap() == REDACTED, is_redacted, "{globs:?}: {value}");
    }
}

#[test]
fn a_glob_that_matches_nothing_gets_a_warning_and_an_empty_list_an_error() {
    let sandbox = sandbox();
    let file = sandbox.record("secrets 0");
    let run = sandbox.rte(&["stats", &file, "--redact", "pasword,pin,login,logn.token,sign*"]);
    run.text();
    let warnings = Vec::from_iter(run.stderr.lines().filter(|line| line.contains("--redact")));
    assert_eq!(warnings.len(), 4, "{warnings:#?}");
    assert!(warnings[0].contains("`pasword` has matched no field"), "{warnings:#?}");
    assert!(warnings[0].contains("did you mean `password`"), "{warnings:#?}");
    assert!(warnings[1].contains("write `login.*`"), "{warnings:#?}");
    assert!(warnings[3].contains("write `sign*.*`"), "{warnings:#?}");
    for globs in ["", "--json"] {
        let run = sandbox.rte(&["dump", &file, "--redact", globs]);
        assert!(run.status == Some(2) && run.stdout.is_empty(), "{run:#?}");
    }
}

#[test]
fn a_payload_that_cannot_be_decoded_is_left_out() {
    // The file is then small.
    let sandbox = sandbox()
        .with_env("RUNTIME_EVENTS_MAX_THREADS", "1")
        .with_env("RUNTIME_EVENTS_HISTORY_SIZE", "0");
    let mut bytes = fs::read(sandbox.record("secrets 0")).unwrap();
    let mut replace = |old: &[u8], new: &[u8]| {
        let at = bytes.windows(old.len()).position(|part| part == old).unwrap();
        bytes[at..][..new.len()].copy_from_slice(new);
    };
    // The length of a text is damaged, and a schema has a type from a later release.
    replace(b"\x04\x00free", b"\xff\x7f");
    replace(b"\x04Note\x01\x01\x00\x0f", b"\x04Note\x01\x01\x00\x1f");
    fs::write(sandbox.path("damaged.events"), bytes).unwrap();
    for (flags, has_secrets) in [(&[][..], true), (&["--redact", "email"], false)] {
        let run = sandbox.rte(&[&["snapshot", "damaged.events", "-o", "out.rte"], flags].concat());
        run.text();
        let found = search::secrets_in(&search::unpacked(&sandbox.path("out.rte")));
        assert_eq!([found.contains("nested"), found.contains("unnamed")], [has_secrets; 2]);
        assert_eq!(run.stderr.contains("`--redact` left out 2 payloads"), !has_secrets, "{run:#?}");
    }
}

#[test]
fn locks_wakes_and_traces_are_still_followed_when_all_is_redacted() {
    let sandbox = sandbox();
    for (scenario, expected) in [("waits mutex", "`refresh`"), ("http-waits proxy", "`price`")] {
        let file = sandbox.record(scenario);
        let verdict = |flags: &[&str]| {
            let run = sandbox.rte(&[&["explain", &file], flags].concat());
            let line = run.text().lines().find(|line| line.contains(expected));
            let line = line.unwrap_or_else(|| panic!("{run:#?}"));
            // What comes before names routes, and what is typical of them.
            line.split_once(expected).unwrap().1.to_owned()
        };
        assert_eq!(verdict(&["--redact", "*"]), verdict(&[]));
    }
    let sandbox = Sandbox::new();
    let stuck = sandbox.start("locks-in-a-ring 2");
    let run = sandbox.rte(&["stack", &stuck.pid(), "--redact", "*"]);
    assert!(run.text().to_lowercase().contains("deadlock"), "{run:#?}");
}

#[test]
fn the_attributes_of_a_request_say_that_they_are_redacted() {
    let (sandbox, collector) = (sandbox(), Collector::start([]));
    let file = sandbox.record("secrets 0");
    sandbox
        .rte(&["serve", &file, "--otlp", &collector.url, "--for", "1ms", "--redact", "*"])
        .text();
    let request = collector.spans().into_iter().find(|span| span.name == "HTTP").unwrap();
    for key in ["http.request.method", "url.path", "http.response.status_code"] {
        let value = request.attributes.iter().find(|pair| pair.key == key);
        assert!(format!("{value:?}").contains(REDACTED), "{key}: {request:#?}");
    }
}

#[test]
fn watch_refuses_to_compare_a_redacted_value_and_does_not_repeat_it() {
    let sandbox = sandbox();
    for name in ["account.balance", "account.*"] {
        let when = format!("{name} = 990077");
        let watch = ["watch", "--when", &when, "--redact", "balance", "-o", "out"];
        let run = sandbox.launch(&watch, "secrets 0");
        run.assert_error(2, &[name, "`--redact`"]);
        assert!(!run.stderr.contains("990077") && !sandbox.path("out").exists());
    }
    let watch = ["watch", "--when", "account.* > 5", "--redact", "balance", "-o", "out"];
    let run = sandbox.launch(&watch, "secrets 0");
    assert!(run.stderr.contains("`--redact` hides the value of `account.balance`"), "{run:#?}");
}

#[test]
fn the_suggested_watch_line_redacts_too() {
    let sandbox = sandbox().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let file = sandbox.record("secrets 20000");
    let run = sandbox.rte(&["explain", &file, "--redact", "pin", "--redact=*token*"]);
    let line = run.text().lines().find(|line| line.contains("rte watch ")).unwrap();
    assert!(line.contains("--redact pin '--redact=*token*'"), "{line}");
}
