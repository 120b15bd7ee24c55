//! Replaces the sampler on systems where `rte` cannot take native stacks.

use std::time::Duration;

use runtime_events::tools::Reader;

pub struct Sampler;

impl Sampler {
    pub fn new(_period: Option<Duration>) -> Self {
        Self
    }

    pub fn attach(&mut self, _index: usize, _reader: &mut Reader) {}

    pub fn detach(&mut self, _index: usize) {}

    pub fn time_to_wait(&self) -> Duration {
        Duration::MAX
    }

    /// A sample would also have shown that its process was still running.
    pub fn poll(&mut self, reader: &mut Reader) {
        reader.note_running();
    }

    pub fn take_all(&mut self, _reader: &mut Reader) {}

    pub fn take_warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
}
