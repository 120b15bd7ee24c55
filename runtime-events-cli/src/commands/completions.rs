//! `rte completions`

use std::io::Write;

use crate::failure::{ExitCode, Result};
use crate::term::Output;

pub const EXAMPLES: &str = "\
Examples:
  source <(rte completions bash)
  rte completions zsh > ~/.zfunc/_rte
  rte completions fish > ~/.config/fish/completions/rte.fish";

#[derive(clap::Args)]
pub struct Args {
    /// The shell to generate completions for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut rte: clap::Command) -> Result<ExitCode> {
    // Generate into memory, because the generator panics if a write fails, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut rte, "rte", &mut script);
    let mut out = Output::stdout();
    out.write_all(&script)?;
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
