//! A flat Parquet table. Rows are buffered in memory until a row group is full.

use std::io::{self, Write};

use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

/// Row groups are large because each group's metadata stays in memory until the file is closed.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_TEXT_BYTES: usize = 16 << 20;
/// Text is converted in batches, because the parquet crate's `ByteArray` uses much more memory.
const BATCH_ROWS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Integer,
    /// Integers that are close to their neighbours and rarely repeat, so they are delta-encoded.
    Serial,
    /// Microseconds since 1970. Spark cannot read nanoseconds.
    Timestamp,
    Boolean,
    Text,
}

pub enum Cell<'a> {
    /// Used for every column type except `Text`.
    Number(Option<i64>),
    Text(Option<&'a [u8]>),
}

#[derive(Default)]
struct Column {
    /// For each row, 1 if it has a value and 0 if it is null.
    defined: Vec<i16>,
    numbers: Vec<i64>,
    text: Vec<u8>,
    text_lengths: Vec<u32>,
}

pub struct TableWriter<W: Write + Send, const N: usize> {
    file: SerializedFileWriter<W>,
    columns: [Column; N],
    text_bytes: usize,
}

impl<W: Write + Send, const N: usize> TableWriter<W, N> {
    pub fn new(out: W, columns: &[(&str, Type); N]) -> io::Result<Self> {
        let mut schema = String::new();
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        for &(name, ty) in columns {
            schema += &match ty {
                Type::Integer | Type::Serial => format!("optional int64 {name};"),
                Type::Timestamp => {
                    format!("optional int64 {name} (TIMESTAMP(MICROS, true));")
                }
                Type::Boolean => format!("optional boolean {name};"),
                Type::Text => format!("optional binary {name} (STRING);"),
            };
            if matches!(ty, Type::Serial | Type::Timestamp) {
                properties = properties
                    .set_column_dictionary_enabled(name.into(), false)
                    .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let schema = parse_message_type(&format!("message events {{ {schema} }}"));
        let (schema, properties) = (schema.map_err(io_error)?, properties.build());
        let file = SerializedFileWriter::new(out, schema.into(), properties.into());
        let columns = std::array::from_fn(|_| Column::default());
        Ok(Self { file: file.map_err(io_error)?, columns, text_bytes: 0 })
    }

    #[inline]
    pub fn push(&mut self, row: [Cell<'_>; N]) -> io::Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.defined.push(matches!(cell, Cell::Number(Some(_)) | Cell::Text(Some(_))).into());
            match cell {
                Cell::Number(Some(number)) => column.numbers.push(number),
                Cell::Text(Some(text)) => {
                    column.text.extend(text);
                    column.text_lengths.push(text.len() as u32);
                    self.text_bytes += text.len();
                }
                Cell::Number(None) | Cell::Text(None) => {}
            }
        }
        if self.columns[0].defined.len() >= GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.write_group().map_err(io_error)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.columns[0].defined.is_empty() {
            self.write_group().map_err(io_error)?;
        }
        self.file.close().map(drop).map_err(io_error)
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for column in &mut self.columns {
            let mut writer = group.next_column()?.expect("the schema has each column");
            column.drain_into(writer.untyped())?;
            writer.close()?;
        }
        self.text_bytes = 0;
        group.close().map(drop)
    }
}

impl Column {
    fn drain_into(&mut self, writer: &mut ColumnWriter<'_>) -> Result<(), ParquetError> {
        match writer {
            ColumnWriter::Int64ColumnWriter(writer) => {
                writer.write_batch(&self.numbers, Some(&self.defined), None)?;
            }
            ColumnWriter::BoolColumnWriter(writer) => {
                let flags: Vec<_> = self.numbers.iter().map(|&number| number != 0).collect();
                writer.write_batch(&flags, Some(&self.defined), None)?;
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                // The writer keeps some values as statistics, and a slice would keep the whole
                // buffer alive. So each value is copied; consecutive equal values share a copy.
                let (mut lengths, mut text) = (self.text_lengths.iter(), &self.text[..]);
                let mut values: Vec<ByteArray> = Vec::new();
                for defined in self.defined.chunks(BATCH_ROWS) {
                    let count = defined.iter().filter(|&&defined| defined == 1).count();
                    for &length in lengths.by_ref().take(count) {
                        let value;
                        (value, text) = text.split_at(length as usize);
                        let same = values.last().filter(|last| last.data() == value).cloned();
                        values.push(same.unwrap_or_else(|| value.to_vec().into()));
                    }
                    writer.write_batch(&values, Some(defined), None)?;
                    values.clear();
                }
            }
            _ => unreachable!("the schema has no other type"),
        }
        self.defined.clear();
        self.numbers.clear();
        self.text.clear();
        self.text_lengths.clear();
        Ok(())
    }
}

/// Unwraps an I/O error, keeping its kind so that a closed pipe can be recognised.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => io::Error::other(other),
    }
}
