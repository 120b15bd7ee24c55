//! Interned names: each name is written once, and then referred to by number.

use rustc_hash::{FxHashMap, FxHashSet};

use super::packet::packet;
use super::proto::{interned_data, interned_name, trace_packet};
use crate::export::protobuf::Message;
use crate::export::timeline::Label;

#[derive(Default)]
pub struct Names {
    /// Definitions that must be written before the packets that use them.
    pub pending: Message,
    last_label: u64,
    arguments: FxHashMap<Box<str>, u64>,
    notes: FxHashSet<u64>,
}

impl Names {
    #[inline]
    pub fn label(&mut self, label: &Label) -> u64 {
        if label.id > self.last_label {
            self.last_label = label.id;
            self.define(interned_data::EVENT_NAMES, label.id, &label.text);
        }
        label.id
    }

    pub fn argument(&mut self, name: &str) -> u64 {
        self.arguments.get(name).copied().unwrap_or_else(|| {
            let id = self.arguments.len() as u64 + 1;
            self.arguments.insert(name.into(), id);
            self.define(interned_data::DEBUG_ANNOTATION_NAMES, id, name);
            id
        })
    }

    /// The number of an argument's value that is repeated for each use of a label. `position` tells
    /// the label's two notes apart.
    pub fn note(&mut self, label: &Label, position: usize, text: &str) -> u64 {
        let id = 2 * label.id + position as u64;
        if self.notes.insert(id) {
            self.define(interned_data::DEBUG_ANNOTATION_STRING_VALUES, id, text);
        }
        id
    }

    #[cold]
    pub fn define(&mut self, table: u32, id: u64, name: &str) {
        packet(&mut self.pending, |packet| {
            packet.nested(trace_packet::INTERNED_DATA, |data| {
                data.nested(table, |entry| {
                    entry.uint(interned_name::IID, id);
                    entry.text(interned_name::NAME, name);
                });
            });
        });
    }
}
