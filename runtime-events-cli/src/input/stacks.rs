//! Decides when native stacks are taken, from `--stacks` and from what the command does with them.

use std::mem;
use std::time::Duration;

use runtime_events::tools::Reader;

use super::open::Input;
use crate::failure::{Failure, Result};
use crate::os::{HAS_NATIVE_STACKS, Sampler};
use crate::term::notice;

/// Just under 10 ms, so that a stall of that length gets a sample, and in step with no round timer.
const DEFAULT_PERIOD: Duration = Duration::from_micros(9013);

/// What a command does with native stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackUse {
    None,
    /// It reports on the samples of a period.
    #[default]
    Period,
    /// It saves those, and each thread's stack at the end.
    Saved,
    /// It shows each thread's latest stack, with or without `--stacks`.
    Latest,
}

pub(super) struct StackTaker {
    /// `None` if no more stacks are to be taken.
    sampler: Option<Sampler>,
    follows: bool,
    takes_all_at_end: bool,
    /// The processes that the sampler has yet to attach to.
    new: Vec<usize>,
}

impl StackTaker {
    /// Call this before launching, so that the program's first moments are sampled too.
    pub fn new(input: &Input) -> Result<Self> {
        let (is_asked, follows) = (input.args.stacks, input.follows());
        let takes_stacks = match input.stack_use {
            StackUse::None if is_asked => {
                notice::note("this command shows no native stacks, so `--stacks` has no effect");
                false
            }
            _ if !HAS_NATIVE_STACKS => {
                if is_asked && !input.has_samples() {
                    notice::warning("`--stacks` has no effect, since native stacks need Linux");
                } else if input.stack_use == StackUse::Latest && input.is_any_running() {
                    notice::note("native stacks need Linux, so only spans are shown");
                }
                input.stack_use == StackUse::Latest && follows
            }
            _ if !input.is_live() => {
                if is_asked && !input.has_samples() {
                    notice::note(
                        "`--stacks` needs a running process; give it to `rte record` or \
                         `rte watch` to have stacks in a recording",
                    );
                }
                false
            }
            StackUse::Period if is_asked && !follows => {
                return Err(Failure::usage(
                    "`--stacks` samples a process from now on, so it needs time; \
                     add `--for 10s`, or `--follow` to go on until Ctrl-C",
                ));
            }
            StackUse::Latest if !follows => !input.args.window.has_end(),
            StackUse::Latest => true,
            _ => is_asked,
        };
        let period = input.args.stack_period.unwrap_or(DEFAULT_PERIOD);
        Ok(Self {
            sampler: takes_stacks.then(|| Sampler::new((is_asked && follows).then_some(period))),
            follows,
            takes_all_at_end: input.stack_use != StackUse::Period,
            new: Vec::new(),
        })
    }

    pub fn is_sampling(&self) -> bool {
        self.sampler.is_some() && self.follows
    }

    pub fn add(&mut self, processes: &[usize]) {
        self.new.extend(processes.iter().filter(|_| self.sampler.is_some()));
    }

    pub fn remove(&mut self, process: usize) {
        self.new.retain(|&new| new != process);
        self.sampler.iter_mut().for_each(|sampler| sampler.detach(process));
    }

    pub fn time_to_wait(&self) -> Duration {
        self.sampler.as_ref().map_or(Duration::MAX, Sampler::time_to_wait)
    }

    /// Gives the reader all samples up to the present.
    pub fn poll(&mut self, reader: &mut Reader) {
        let Some(sampler) = &mut self.sampler else { return };
        // First, so that an exec is seen before the new program is attached under the same pid.
        sampler.poll(reader);
        mem::take(&mut self.new).into_iter().for_each(|process| sampler.attach(process, reader));
        sampler.take_warnings().into_iter().for_each(notice::warning);
    }

    /// Takes the last samples. Call this before the last pass.
    pub fn finish(&mut self, reader: &mut Reader) {
        self.poll(reader);
        if let Some(mut sampler) = self.sampler.take().filter(|_| self.takes_all_at_end) {
            sampler.take_all(reader);
            sampler.take_warnings().into_iter().for_each(notice::warning);
        }
    }
}

impl Input {
    fn has_samples(&self) -> bool {
        self.cursor.reader().processes().iter().any(|process| process.status().sampling.is_some())
    }
}
