//! Writes the ring file of an Eio program that has died, as OCaml 5.3 would have.

use crate::support::{OcamlFixture, Sandbox};

const UNIT: u64 = 16;
const INT: u64 = 17;
const BEGIN: u64 = 18;
const END: u64 = 19;
const CUSTOM: u64 = 20;
const RING_HEADER_WORDS: usize = 10;
const NAME_WORDS: usize = 16;

pub const SWITCH: u8 = 3;
pub const PROMISE: u8 = 15;
pub const STREAM: u8 = 18;
pub const MUTEX: u8 = 19;

#[derive(Default)]
pub struct EioFile {
    /// For each of two domains, the words before its gap if it has one, and the other words.
    rings: [(Vec<u64>, Vec<u64>); 2],
    names: Vec<String>,
    domain: usize,
    time_ns: u64,
}

impl EioFile {
    /// Later records are written on this domain, at this time.
    pub fn at(&mut self, domain: usize, time_ms: u64) -> &mut Self {
        (self.domain, self.time_ns) = (domain, (1000 + time_ms) * 1_000_000);
        self
    }

    fn push(&mut self, ty: u64, id: u64, payload: &[u64]) -> &mut Self {
        let header = (2 + payload.len() as u64) << 54 | ty << 49 | id << 36;
        self.rings[self.domain].1.extend([header, self.time_ns].iter().chain(payload));
        self
    }

    fn user(&mut self, ty: u64, name: &str, payload: &[u64]) -> &mut Self {
        let id = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        });
        self.push(ty, id as u64, payload)
    }

    pub fn unit(&mut self, name: &str) -> &mut Self {
        self.user(UNIT, name, &[])
    }

    pub fn int(&mut self, name: &str, id: i64) -> &mut Self {
        self.user(INT, name, &[id as i32 as u64])
    }

    pub fn bytes(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> &mut Self {
        let mut bytes = bytes.as_ref().to_vec();
        let unused = 7 - bytes.len() % 8;
        bytes.resize(bytes.len() + unused, 0);
        bytes.push(unused as u8);
        self.user(CUSTOM, name, &words(&bytes))
    }

    pub fn with_id(&mut self, name: &str, id: i64, rest: impl AsRef<[u8]>) -> &mut Self {
        self.bytes(name, [&id.to_le_bytes(), rest.as_ref()].concat())
    }

    /// Creates a fiber, and runs it.
    pub fn fork(&mut self, id: i64, context: i64) -> &mut Self {
        self.with_id("eio.create_fiber", id, context.to_le_bytes()).run(id)
    }

    pub fn run(&mut self, fiber: i64) -> &mut Self {
        self.int("eio.fiber", fiber)
    }

    pub fn exit(&mut self, fiber: i64) -> &mut Self {
        self.int("eio.exit_fiber", fiber)
    }

    pub fn suspend(&mut self, operation: &str) -> &mut Self {
        self.bytes("eio.suspend_fiber", operation)
    }

    pub fn enter(&mut self, name: &str) -> &mut Self {
        self.bytes("eio.enter_span", name)
    }

    pub fn leave(&mut self) -> &mut Self {
        self.unit("eio.exit_span")
    }

    /// The domain sleeps until `time_ms`.
    pub fn sleep(&mut self, time_ms: u64) -> &mut Self {
        self.user(BEGIN, "eio.suspend_domain", &[]);
        self.at(self.domain, time_ms).user(END, "eio.suspend_domain", &[])
    }

    /// The phase `explicit_gc_minor`, until `time_ms`.
    pub fn collect(&mut self, time_ms: u64) -> &mut Self {
        self.push(2, 2, &[]);
        self.at(self.domain, time_ms).push(3, 2, &[])
    }

    /// The program pauses recording.
    pub fn pause(&mut self) -> &mut Self {
        self.push(1, 2, &[0])
    }

    /// A record of no length, after which a reader skips to the ring's next lap.
    pub fn gap(&mut self) -> &mut Self {
        let (before, after) = &mut self.rings[self.domain];
        *before = std::mem::take(after);
        before.extend([0, 0]);
        self
    }

    pub fn save(&self, sandbox: &Sandbox) -> String {
        let longest = self.rings.iter().map(|(before, after)| before.len() + after.len()).max();
        let ring_words = longest.unwrap().max(1024).next_power_of_two();
        let data = 8 + 2 * RING_HEADER_WORDS;
        let names = data + 2 * ring_words;
        let header = [1, 2, 80, 8 * ring_words, ring_words, 64, 8 * data, 8 * names];
        let mut file = Vec::from(header.map(|word| word as u64));
        file.resize(names + 8192 * NAME_WORDS, 0);
        for (index, (before, after)) in self.rings.iter().enumerate() {
            let lap = if before.is_empty() { 0 } else { ring_words };
            let positions = [lap - before.len(), lap + after.len()].map(|words| words as u64);
            file[8 + index * RING_HEADER_WORDS..][..2].copy_from_slice(&positions);
            let ring = &mut file[data + index * ring_words..][..ring_words];
            ring[..after.len()].copy_from_slice(after);
            ring[ring_words - before.len()..].copy_from_slice(before);
        }
        for (index, name) in self.names.iter().enumerate() {
            let name = words(format!("{name:\0<128}").as_bytes());
            file[names + index * NAME_WORDS..][..NAME_WORDS].copy_from_slice(&name);
        }
        OcamlFixture(file).save(sandbox)
    }
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap())).collect()
}
