//! Rewrites random payloads of random schemas, and compares each with a plain reading of the globs.

use super::{Findings, Globs, Layout};
use crate::format::history::mix;
use crate::format::schema::reserved::{REDACTED_TEXT, SERDE};
use crate::format::schema::{Scalar, Style, TypeNode, code};
use crate::payload::dynamic::{Schema, Value};

const NAMES: [&str; 5] = ["a", "b", "c", "D", "a.b"];
const GLOBS: [&str; 9] = ["a", "b", "d", "a.b", "c.a", "b.*", "-a", "-c.b", "-b.a"];
/// Each number and text in a payload is this plus a count, so that it can be searched for.
const FIRST_LEAF: u64 = 0x5ec0_5ec0_5ec0_0000;

#[derive(Default)]
struct Case {
    random: u64,
    globs: Vec<&'static str>,
    definitions: usize,
    bytes: Vec<u8>,
    path: Vec<String>,
    is_redacted: bool,
    leaves: u64,
    /// The leaves that are kept and the marks of those that are not, in order.
    expected: Vec<String>,
    secrets: Vec<Vec<u8>>,
}

impl Case {
    fn below(&mut self, bound: usize) -> usize {
        self.random = mix(self.random, 1);
        (self.random >> 33) as usize % bound
    }

    fn name(&mut self) -> &'static str {
        NAMES[self.below(NAMES.len())]
    }

    fn count(&mut self, count: usize) -> usize {
        self.bytes.extend((count as u16).to_le_bytes());
        count
    }

    fn counted(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.bytes.extend(bytes);
    }

    fn short(&mut self, prefix: u8, text: &str) {
        self.bytes.push(prefix | text.len() as u8);
        self.bytes.extend(text.as_bytes());
    }

    fn group(&mut self, name: &str, style: Style, depth: usize) {
        self.short(0, name);
        self.bytes.push(style as u8);
        let fields = 1 + self.below(3);
        for _ in 0..self.count(fields) {
            if style == Style::Named {
                let name = self.name();
                self.short(0, name);
            }
            self.ty(depth + 1);
        }
    }

    fn ty(&mut self, depth: usize) {
        let style = [Style::Named, Style::Named, Style::Unnamed][self.below(3)];
        match if depth == 0 { 5 } else { self.below(if depth < 4 { 13 } else { 5 }) } {
            0 => self.bytes.push(Scalar::U64 as u8),
            1 => self.bytes.push(Scalar::Text as u8),
            2 => self.bytes.push(Scalar::Unit as u8),
            3 => {
                self.bytes.push(code::OPAQUE);
                self.short(0, SERDE);
            }
            4 => {
                self.bytes.extend([code::OPTION, code::REFERENCE]);
                let number = self.below(self.definitions);
                self.count(number);
            }
            5 | 6 => {
                self.definitions += 1;
                self.bytes.push(code::STRUCT);
                self.group("S", if depth == 0 { Style::Named } else { style }, depth);
            }
            7 => {
                self.definitions += 1;
                self.bytes.extend([code::ENUM, 0, 2, 0]);
                ["c", "V"].into_iter().for_each(|name| self.group(name, style, depth));
            }
            start => {
                self.bytes.extend(match start {
                    8 => &[code::MAP, Scalar::Text as u8][..],
                    9 => &[code::SEQUENCE, code::TUPLE, 2, 0, Scalar::Text as u8],
                    10 => &[code::SEQUENCE],
                    11 => &[code::ARRAY, 2, 0, 0, 0],
                    _ => &[code::TUPLE, 2, 0, Scalar::U64 as u8],
                });
                self.ty(depth + 1);
            }
        }
    }

    /// An inclusion's parts are in the path in order, and an exception's are its start.
    fn is_path_redacted(&self) -> bool {
        let path = self.path.join(".").to_lowercase();
        let parts = || path.split('.').filter(|part| !part.is_empty());
        let last = self.globs.iter().rfind(|glob| match glob.strip_prefix('-') {
            Some(glob) => parts().take(glob.split('.').count()).eq(glob.split('.')),
            None => {
                let mut rest = parts();
                glob.split('.').all(|wanted| rest.any(|part| wanted == "*" || part == wanted))
            }
        });
        last.is_some_and(|glob| !glob.starts_with('-'))
    }

    fn under(&mut self, name: String, write: impl FnOnce(&mut Self)) {
        self.path.push(name);
        let starts_secret = !self.is_redacted && self.is_path_redacted();
        self.expected.extend(starts_secret.then(|| REDACTED_TEXT.into()));
        self.is_redacted |= starts_secret;
        write(self);
        self.is_redacted &= !starts_secret;
        self.path.pop();
    }

    fn leaf(&mut self, encode: fn(u64) -> Vec<u8>) -> Vec<u8> {
        self.leaves += 1;
        let number = FIRST_LEAF + self.leaves;
        match self.is_redacted {
            true => self.secrets.push(encode(number)),
            false => self.expected.push(number.to_string()),
        }
        encode(number)
    }

    fn serde(&mut self, depth: usize) {
        let (count, ends_at_break) = (self.below(3), self.below(2) == 0);
        let Some(major) = [0x80, 0xa0].get(self.below(3)).filter(|_| depth < 3).copied() else {
            let number = self.leaf(|number| number.to_be_bytes().into());
            return self.bytes.extend([&[0x1b], &number[..]].concat());
        };
        self.bytes.push(major | if ends_at_break { 31 } else { count as u8 });
        for _ in 0..count {
            let is_pair = major == 0x80 && self.below(2) == 0;
            if is_pair || major == 0xa0 {
                let name = self.name();
                self.bytes.extend(is_pair.then_some(0x82));
                self.short(0x60, name);
                self.under(name.into(), |case| case.serde(depth + 1));
            } else {
                self.serde(depth + 1);
            }
        }
        self.bytes.extend(ends_at_break.then_some(0xff));
    }

    fn value(&mut self, schema: &Schema, id: usize, depth: usize) {
        let count = if depth < 7 { self.below(3) } else { 0 };
        match schema.node(id) {
            TypeNode::Scalar(Scalar::U64) => {
                let number = self.leaf(|number| number.to_le_bytes().into());
                self.bytes.extend(number);
            }
            TypeNode::Scalar(Scalar::Text) => {
                let text = self.leaf(|number| number.to_string().into());
                self.counted(&text);
            }
            TypeNode::Scalar(_) => {}
            TypeNode::Opaque(_) => {
                let start = self.bytes.len();
                self.serde(0);
                let item = self.bytes.split_off(start);
                self.counted(&item);
            }
            TypeNode::Option(item) => {
                self.bytes.push(count.min(1) as u8);
                (0..count.min(1)).for_each(|_| self.value(schema, *item, depth + 1));
            }
            TypeNode::Tuple(items) => {
                items.iter().for_each(|&item| self.value(schema, item, depth + 1));
            }
            node @ (TypeNode::Sequence(item)
            | TypeNode::Array(_, item)
            | TypeNode::Map(item, _)) => {
                let is_array = matches!(node, TypeNode::Array(..));
                for _ in 0..if is_array { 2 } else { self.count(count) } {
                    let (start, name) = (self.bytes.len(), self.name());
                    if let Some((_, value)) = schema.entry(id) {
                        self.counted(name.as_bytes());
                        self.under(name.into(), |case| case.value(schema, value, depth + 1));
                    } else {
                        self.value(schema, *item, depth + 1);
                    }
                    self.bytes.extend((self.bytes.len() == start).then_some(0));
                }
            }
            node => {
                let variant = matches!(node, TypeNode::Enum(..)).then_some(count % 2);
                self.bytes.extend(variant.map(|index| index as u8));
                let (name, group) = schema.groups(id).nth(variant.unwrap_or(0)).unwrap();
                for (field, id) in &group.fields {
                    let field = if group.style == Style::Named { field } else { "" };
                    self.under(format!("{name}.{field}"), |case| {
                        case.value(schema, *id, depth + 1)
                    });
                }
            }
        }
    }

    fn has_secret(&self, bytes: &[u8]) -> bool {
        self.secrets.iter().any(|secret| bytes.windows(secret.len()).any(|part| part == secret))
    }
}

/// The leaves and marks of a value, in order.
fn leaves(value: &Value) -> Vec<String> {
    let json = value.json().to_string();
    let words = json.split(|c: char| !c.is_alphanumeric() && !"()".contains(c));
    words.filter(|word| word.len() >= REDACTED_TEXT.len()).map(String::from).collect()
}

#[test]
fn exactly_the_selected_values_are_replaced() {
    let (mut secrets, mut kept) = (0, 0);
    for seed in 1..=3000 {
        let mut case = Case { random: seed, ..Case::default() };
        let count = 1 + case.below(3);
        // The first is an inclusion.
        case.globs = (0..count).map(|at| GLOBS[case.below(if at == 0 { 6 } else { 9 })]).collect();
        case.ty(0);
        let schema = Schema::parse(&std::mem::take(&mut case.bytes)).unwrap();
        case.value(&schema, 0, 0);
        let (payload, findings) = (case.bytes.clone(), &mut Findings::default());
        let rules = || Globs::new(&case.globs.join(",")).rules("event", false);
        let about = format!("seed {seed}: {:?} on {schema}", case.globs);
        let Some(layout) = Layout::new(&schema, rules(), findings) else {
            assert_eq!(leaves(&schema.decode(&payload).unwrap()), case.expected, "{about}");
            continue;
        };
        let (rewritten, mut out) = (layout.rewritten_schema().expect(&about), Vec::new());
        layout.rewrite(&payload, &mut out, findings).expect(&about);
        assert_eq!(leaves(&rewritten.decode(&out).expect(&about)), case.expected, "{about}");
        assert!(!case.has_secret(&out), "{about}");
        (secrets, kept) = (secrets + case.secrets.len(), kept + case.expected.len());

        // A recording may be redacted again.
        if let Some(layout) = Layout::new(&rewritten, rules(), findings) {
            let mut again = Vec::new();
            layout.rewrite(&out, &mut again, findings).expect(&about);
            let value = layout.rewritten_schema().expect(&about).decode(&again).expect(&about);
            assert_eq!(leaves(&value), case.expected, "{about}");
        }
        if payload.is_empty() {
            continue;
        }
        let (at, mut start) = (case.below(payload.len()), Vec::new());
        assert!(layout.rewrite(&payload[..at], &mut Vec::new(), findings).is_err(), "{about}");
        layout.rewrite_start(&payload[..at], &mut start, findings);
        assert!(out.starts_with(&start), "{about}, cut at {at}");

        let mut damaged = payload;
        damaged[at] = case.below(256) as u8;
        _ = layout.rewrite(&damaged, &mut Vec::new(), findings);
    }
    assert!(secrets > 1000 && kept > 1000, "{secrets} secrets, and {kept} other leaves");
}

#[test]
fn a_schema_with_very_many_paths_is_still_redacted() {
    // Each struct has two fields of the next one's type, so there are 2^40 paths to `pin`.
    let (mut bytes, levels) = (Vec::new(), 40);
    for _ in 0..levels {
        bytes.extend([code::STRUCT, 0, Style::Named as u8, 2, 0, 1, b'l', code::OPTION]);
    }
    bytes.extend([
        code::STRUCT,
        0,
        Style::Named as u8,
        1,
        0,
        3,
        b'p',
        b'i',
        b'n',
        Scalar::U8 as u8,
    ]);
    for level in (1..=levels).rev() {
        bytes.extend([1, b'r', code::OPTION, code::REFERENCE, level, 0]);
    }
    let (schema, findings) = (Schema::parse(&bytes).unwrap(), &mut Findings::default());
    let layout = Layout::new(&schema, Globs::new("r.pin").rules("", false), findings).unwrap();
    let mut out = Vec::new();
    layout.rewrite(&[[0, 1].repeat(levels.into()), vec![77]].concat(), &mut out, findings).unwrap();
    let text = layout.rewritten_schema().unwrap().decode(&out).unwrap().to_string();
    assert!(text.contains("pin: (redacted)") && !out.contains(&77), "{text}");
}

#[test]
fn keys_inside_a_redacted_value_are_not_among_the_names_found() {
    let (schema, findings) = (Schema::of::<Value>().unwrap(), &mut Findings::default());
    let layout = Layout::new(&schema, Globs::new("users").rules("", true), findings).unwrap();
    layout.rewrite(b"\xa1\x65users\xa1\x65alice\x01", &mut Vec::new(), findings).unwrap();
    assert_eq!(Vec::from_iter(&findings.fields), ["value", "value.users"]);
}
