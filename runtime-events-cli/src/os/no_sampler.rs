//! Replaces the sampler on systems where `rte` cannot take native stacks.

use std::time::Duration;

use runtime_events::tools::Reader;

pub struct Sampler {
    warnings: Vec<String>,
}

impl Sampler {
    pub fn new(period: Option<Duration>) -> Self {
        let warning = |_| "`--stacks` has no effect, since it needs Linux".into();
        Self { warnings: Vec::from_iter(period.map(warning)) }
    }

    pub fn attach(&mut self, _index: usize, _reader: &mut Reader) {}

    pub fn detach(&mut self, _index: usize) {}

    pub fn time_to_wait(&self) -> Duration {
        Duration::MAX
    }

    pub fn poll(&mut self, _reader: &mut Reader) {}

    pub fn take_all(&mut self, _reader: &mut Reader) {}

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
