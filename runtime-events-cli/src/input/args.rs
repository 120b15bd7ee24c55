//! The arguments that select a command's input.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runtime_events::tools::Numbering;

use super::pick::Condition;
use super::window::WindowArgs;
use crate::parse;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Pids, ring files, recordings or folders
    #[arg(value_name = "SOURCE", help_heading = None)]
    pub sources: Vec<PathBuf>,

    /// A program to launch and record, with its descendants
    #[arg(last = true, help_heading = None, value_name = "COMMAND", value_hint = clap::ValueHint::CommandName)]
    pub command: Vec<OsString>,

    /// Keep reading until the input ends or Ctrl-C, including new files in a folder
    #[arg(short, long)]
    pub follow: bool,

    /// Keep reading for this long: 500ms, 10s, 2m
    #[arg(long = "for", value_name = "DURATION", value_parser = parse::duration)]
    pub duration: Option<Duration>,

    /// Which events to read; the last match wins: 'http.*,-http.noisy'
    #[arg(long, value_name = "GLOBS", allow_hyphen_values = true, value_parser = parse::globs)]
    pub filter: Vec<String>,

    /// Only the span trees and events with such a field: 'id=7351', 'status>=500', 'path=/item/*'
    #[arg(long = "where", value_name = "CONDITION")]
    pub conditions: Vec<Condition>,

    /// Leave these fields' values out of all output: 'password,*token*,user.email'
    #[arg(long, value_name = "GLOBS", allow_hyphen_values = true, value_parser = super::redact::globs)]
    pub redact: Vec<String>,

    /// Also take native stacks, which name the functions inside slow spans (Linux)
    #[arg(long)]
    pub stacks: bool,

    /// With --stacks, the CPU time between the samples of a running thread [default: 9ms]
    #[arg(long, value_name = "DURATION", requires = "stacks", value_parser = stack_period)]
    pub stack_period: Option<Duration>,

    /// The OCaml version that wrote the file, such as 5.2 or oxcaml [default: detected]
    #[arg(long, value_name = "VERSION", value_parser = numbering)]
    pub ocaml: Option<Numbering>,

    #[command(flatten)]
    pub window: WindowArgs,

    /// Set for a command that follows its input without being asked to.
    #[arg(skip)]
    pub always_follows: bool,
}

impl InputArgs {
    pub(super) fn asks_to_follow(&self) -> bool {
        self.follow || self.duration.is_some() || !self.command.is_empty()
    }

    /// The globs of all `--filter` flags, joined by commas.
    pub fn filter(&self) -> Option<String> {
        parse::joined_globs(&self.filter)
    }

    /// The globs of all `--redact` flags, joined by commas.
    pub fn redact(&self) -> Option<String> {
        parse::joined_globs(&self.redact)
    }

    /// The `SOURCE` arguments from `first` on, which the user may have meant as a command line.
    pub(super) fn words_from(&self, first: &Path) -> String {
        let words = self.sources.iter().skip_while(|&word| word != first);
        words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
    }
}

fn stack_period(text: &str) -> Result<Duration, String> {
    let period = parse::duration(text)?;
    match (Duration::from_millis(1)..=Duration::from_secs(1)).contains(&period) {
        true => Ok(period),
        false => Err("give a period from 1ms to 1s".into()),
    }
}

fn numbering(version: &str) -> Result<Numbering, &'static str> {
    // OxCaml's own version number does not tell how it numbers its events.
    let lowercase = version.trim().to_lowercase();
    if lowercase == "ox" || lowercase.starts_with("oxcaml") || lowercase.contains("+ox") {
        return Ok(Numbering::OxCaml);
    }
    let numbers = version.trim().trim_start_matches(['v', 'V']).split(['.', '+', '~', '-']);
    match numbers.take(2).map(|number| number.parse().ok()).collect::<Vec<Option<u32>>>()[..] {
        [Some(5), Some(..=2)] => Ok(Numbering::Before53),
        [Some(5), Some(..=5)] => Ok(Numbering::Upstream),
        [Some(5), Some(_)] => Ok(Numbering::Since53),
        _ => Err("write a version of OCaml 5 as `ocaml -vnum` prints it, such as 5.2 or 5.3.0"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ocaml_versions_choose_a_numbering() {
        for version in ["5.0", "5.2.1", "5.1.0+flambda"] {
            assert_eq!(numbering(version), Ok(Numbering::Before53));
        }
        for version in ["5.3", "v5.4.0~beta1", "5.5.0"] {
            assert_eq!(numbering(version), Ok(Numbering::Upstream));
        }
        for version in ["5.2.0+ox", "OxCaml"] {
            assert_eq!(numbering(version), Ok(Numbering::OxCaml));
        }
        assert_eq!(numbering("5.10"), Ok(Numbering::Since53));
        for version in ["", "5", "4.14", "five"] {
            assert!(numbering(version).is_err(), "{version}");
        }
    }
}
