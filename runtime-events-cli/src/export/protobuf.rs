//! Encodes protobuf directly into a buffer. Building prost messages would allocate for each one.

use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

#[derive(Default)]
pub struct Message {
    pub bytes: Vec<u8>,
}

impl Message {
    /// Writes a varint. Also used for `bool`, enums, and `int64` cast to `u64`.
    #[inline(always)]
    pub fn uint(&mut self, field: u32, value: u64) {
        encode_key(field, WireType::Varint, &mut self.bytes);
        encode_varint(value, &mut self.bytes);
    }

    pub fn double(&mut self, field: u32, value: f64) {
        self.fixed64(field, value.to_bits());
    }

    pub fn fixed64(&mut self, field: u32, value: u64) {
        encode_key(field, WireType::SixtyFourBit, &mut self.bytes);
        self.bytes.extend(value.to_le_bytes());
    }

    pub fn text(&mut self, field: u32, text: &str) {
        self.blob(field, text.as_bytes());
    }

    pub fn blob(&mut self, field: u32, bytes: &[u8]) {
        encode_key(field, WireType::LengthDelimited, &mut self.bytes);
        encode_varint(bytes.len() as u64, &mut self.bytes);
        self.bytes.extend(bytes);
    }

    /// Writes a repeated field of varints in packed form.
    pub fn packed(&mut self, field: u32, values: impl IntoIterator<Item = u64>) {
        self.nested(field, |list| {
            values.into_iter().for_each(|value| encode_varint(value, &mut list.bytes));
        });
    }

    #[inline(always)]
    pub fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        encode_key(field, WireType::LengthDelimited, &mut self.bytes);
        // Reserve one byte for the length, which is enough for nearly every message.
        let length_at = self.bytes.len();
        self.bytes.push(0);
        fill(self);
        match self.bytes.len() - length_at - 1 {
            length @ ..0x80 => self.bytes[length_at] = length as u8,
            length => self.widen_length(length_at, length as u64),
        }
    }

    #[cold]
    fn widen_length(&mut self, at: usize, length: u64) {
        let mut encoded = [0; 10];
        encode_varint(length, &mut &mut encoded[..]);
        self.bytes.splice(at..=at, encoded[..encoded_len_varint(length)].iter().copied());
    }
}

#[cfg(test)]
mod tests {
    use prost::Message as _;

    use super::*;

    #[test]
    fn prost_reads_nested_messages_on_both_sides_of_each_length_boundary() {
        for length in (120..130).chain(16_378..16_386) {
            let text = "x".repeat(length);
            let mut message = Message::default();
            message.nested(1, |inner| inner.text(1, &text));
            // prost decodes `Vec<u8>` and `String` as messages with a single field, number 1.
            let inner = Vec::<u8>::decode(&message.bytes[..]).unwrap();
            assert_eq!(String::decode(&inner[..]).unwrap(), text);
        }
    }
}
