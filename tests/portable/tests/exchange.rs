//! Files that one system writes and another reads. Run one test on each, with the same folder:
//!
//! ```text
//! EXCHANGE_DIR=FOLDER cargo test -p runtime-events-portable-tests -- --ignored write_files
//! EXCHANGE_DIR=FOLDER cargo test -p runtime-events-portable-tests -- --ignored read_files
//! ```

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::support::{Sandbox, named, requests};

const FILES: [&str; 2] = ["killed.events", "killed.rte"];
const COMMANDS: [&str; 2] = ["dump", "list"];

/// Leaves the ring file of a killed process, a recording of it, and what `rte` prints for them here.
fn write(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let path = |name: &str| folder.join(name).to_str().unwrap().to_owned();
    // The ring file is sparse, so it is written in place: a copy could take its whole length.
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_DIR", folder.to_str().unwrap());
    let mut shop = sandbox.start("return");
    shop.kill();
    let [rings, recording] = FILES.map(path);
    fs::rename(path(&format!("{}.events", shop.pid())), &rings).unwrap();
    sandbox.rte(&["snapshot", &rings, "-o", &recording]).text();
    for command in COMMANDS {
        sandbox.rte(&[command, "--json", &rings, "-o", &path(&format!("{command}.json"))]).text();
    }
}

fn read(folder: &Path) {
    let sandbox = Sandbox::new();
    for file in FILES.map(|name| folder.join(name)) {
        let rte = |command| sandbox.rte(&[command, "--json", file.to_str().unwrap()]);
        for command in COMMANDS {
            let expected = fs::read_to_string(folder.join(format!("{command}.json"))).unwrap();
            assert_eq!(rte(command).text(), expected, "{file:?}");
        }
        assert_eq!(requests(&rte("stats").json()), 10);
        let process = &rte("stack").json()["processes"][0];
        assert_eq!(process["state"], "dead");
        assert_eq!(named(&process["threads"][0]["spans"], "wait")["fields"], json!({ "round": 0 }));
    }
}

fn chosen_folder() -> PathBuf {
    std::path::absolute(env::var_os("EXCHANGE_DIR").expect("set EXCHANGE_DIR to a folder")).unwrap()
}

#[test]
#[ignore = "needs EXCHANGE_DIR"]
fn write_files() {
    write(&chosen_folder());
}

#[test]
#[ignore = "needs EXCHANGE_DIR, with the files of `write_files`"]
fn read_files() {
    read(&chosen_folder());
}

#[test]
fn a_system_reads_its_own_files() {
    let sandbox = Sandbox::new();
    write(sandbox.rings().as_ref());
    read(sandbox.rings().as_ref());
}
