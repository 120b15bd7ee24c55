//! The strings, functions, locations and mappings that a profile's samples refer to by number.

use std::sync::Arc;

use runtime_events::tools::{NativeFrame, NativeModule};
use runtime_events_analysis::call_tree::Numbered;
use runtime_events_analysis::native::short_name;

use super::proto::*;
use crate::export::protobuf::Message;
use crate::term::Escaped;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Location {
    /// The frames at one address, innermost first.
    Code(Vec<usize>),
    /// The name of a frame that is not a function.
    Marker(u64),
}

/// Ids count from 1, but strings from 0.
pub struct Tables<'a> {
    frames: &'a [Arc<NativeFrame>],
    strings: Numbered<String>,
    locations: Numbered<Location>,
}

impl<'a> Tables<'a> {
    pub fn new(frames: &'a [Arc<NativeFrame>]) -> Self {
        let mut tables =
            Self { frames, strings: Numbered::default(), locations: Numbered::default() };
        tables.string("");
        tables
    }

    /// Escapes the text, since pprof prints it to a terminal as it is.
    pub fn string(&mut self, text: &str) -> u64 {
        self.strings.number(&Escaped(text).to_string()) as u64
    }

    pub fn marker(&mut self, name: &str) -> u64 {
        let name = self.string(name);
        self.locations.number(&Location::Marker(name)) as u64 + 1
    }

    /// `chain` has the indexes of the frames at one address, innermost first.
    pub fn location(&mut self, chain: &[usize]) -> u64 {
        self.locations.number(&Location::Code(chain.into())) as u64 + 1
    }

    pub fn write(mut self, out: &mut Message, program: &str) {
        let modules = &mut self.write_mappings(out);
        // pprof warns of a profile that names no binary.
        if modules.values.is_empty() {
            out.nested(profile::MAPPING, |out| {
                out.uint(mapping::ID, 1);
                out.uint(mapping::FILENAME, self.string(program));
                out.uint(mapping::HAS_FUNCTIONS, true.into());
            });
        }
        let mut functions = Numbered::default();
        for (id, place) in (1..).zip(std::mem::take(&mut self.locations).values) {
            out.nested(profile::LOCATION, |out| {
                out.uint(location::ID, id);
                let lines = match &place {
                    Location::Marker(name) => vec![((*name, 0), None)],
                    Location::Code(chain) => {
                        let NativeFrame { module, address, .. } = &*self.frames[chain[0]];
                        out.uint(location::MAPPING_ID, modules.number(&&**module) as u64 + 1);
                        out.uint(location::ADDRESS, *address);
                        chain.iter().map(|&index| self.line_of(index)).collect()
                    }
                };
                for (function, number) in lines {
                    out.nested(location::LINE, |out| {
                        out.uint(line::FUNCTION_ID, functions.number(&function) as u64 + 1);
                        out.uint(line::LINE, number.unwrap_or(0).into());
                    });
                }
            });
        }
        // With a system name, pprof would strip all that is in brackets, as it does for C++.
        for (id, (name, file)) in (1..).zip(functions.values) {
            out.nested(profile::FUNCTION, |out| {
                out.uint(function::ID, id);
                out.uint(function::NAME, name);
                out.uint(function::FILENAME, file);
            });
        }
        self.strings.values.iter().for_each(|text| out.text(profile::STRING_TABLE, text));
    }

    /// A frame's function and file, and its line.
    fn line_of(&mut self, index: usize) -> ((u64, u64), Option<u32>) {
        let frame = &self.frames[index];
        // pprof adds up functions by name, and an inlined one may have only the name `new`.
        let start = frame.function.split('<').next().unwrap_or_default();
        let name = match start.is_empty() || start.contains("::") {
            true => self.string(&frame.function),
            false => self.string(&short_name(frame)),
        };
        ((name, self.string(frame.file.as_deref().unwrap_or_default())), frame.line)
    }

    fn write_mappings(&mut self, out: &mut Message) -> Numbered<&'a NativeModule> {
        // pprof takes the first mapping for the program's.
        let is_library = |path: &str| !path.starts_with('/') || path.contains(".so");
        let mut frames = Vec::from_iter(self.frames);
        frames.sort_by_key(|frame| is_library(&frame.module.path));
        let (mut modules, mut known) = (Numbered::default(), Vec::new());
        for frame in frames {
            let index = modules.number(&&*frame.module);
            known.resize(modules.values.len(), (false, false));
            let (has_names, has_lines) = &mut known[index];
            *has_names |= frame.is_named();
            *has_lines |= frame.line.is_some();
        }
        for (id, (module, (has_names, has_lines))) in (1..).zip(modules.values.iter().zip(known)) {
            let build_id =
                String::from_iter(module.build_id.iter().map(|byte| format!("{byte:02x}")));
            out.nested(profile::MAPPING, |out| {
                out.uint(mapping::ID, id);
                // A mapping of the whole address space tells pprof that addresses are the file's own.
                out.uint(mapping::MEMORY_LIMIT, u64::MAX);
                out.uint(mapping::FILENAME, self.string(&module.path));
                out.uint(mapping::BUILD_ID, self.string(&build_id));
                // pprof names the rest from the file, which without an id might be another build.
                out.uint(mapping::HAS_FUNCTIONS, (has_names || build_id.is_empty()).into());
                for field in
                    [mapping::HAS_FILENAMES, mapping::HAS_LINE_NUMBERS, mapping::HAS_INLINE_FRAMES]
                {
                    out.uint(field, has_lines.into());
                }
            });
        }
        modules
    }
}
