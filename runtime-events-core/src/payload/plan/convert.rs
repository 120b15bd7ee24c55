//! Converts a payload from the writer's layout to the reader's, so decoders never see a difference.

use std::sync::Arc;

use crate::format::schema::{NodeId, Scalar};
use crate::payload::codec::{DecodeError, Shift};
use crate::payload::dynamic::{Schema, ValueReader};
use crate::payload::impls::invalid;

/// The position of a [`Step`] in its conversion. The whole payload is step 0.
pub(super) type StepId = usize;

#[derive(Debug)]
pub(super) struct Conversion {
    pub(super) writer: Schema,
    pub(super) steps: Vec<Step>,
    /// Whether the reader's type is one opaque value, and so has no length prefix.
    pub(super) bare: bool,
}

/// What to do with one value.
#[derive(Debug)]
pub(super) enum Step {
    Copy(Scalar),
    /// Converts an `i64` from a file without schemas to this integer type.
    Narrow(Scalar),
    Opaque,
    /// One side has a newtype here, and the other its contents.
    Wrapped(StepId),
    Option(StepId),
    /// An array of this length, or a sequence or map, with the steps for each item.
    Items(Option<usize>, Vec<StepId>),
    Fields(FieldSteps),
    Enum {
        variants: Vec<VariantStep>,
        wide: bool,
    },
}

#[derive(Debug)]
pub(super) struct FieldSteps {
    pub(super) shared: Vec<(Arc<str>, StepId)>,
    /// The trailing fields that only the writer has, which are dropped.
    pub(super) extra: Vec<(Arc<str>, NodeId)>,
    /// How many trailing fields only the reader has. They become `None`.
    pub(super) missing: usize,
}

#[derive(Debug)]
pub(super) struct VariantStep {
    pub(super) name: Arc<str>,
    /// The variant's index and field steps in the reader's enum, or `None` if it is missing there.
    pub(super) read_as: Option<(usize, FieldSteps)>,
}

impl Conversion {
    /// Returns the payload in the reader's layout, and the shifts that map it back to the original.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn apply(&self, payload: &[u8]) -> Result<(Vec<u8>, Vec<Shift>), DecodeError> {
        let mut converter = Converter {
            conversion: self,
            payload,
            reader: ValueReader::new(&self.writer, payload),
            bytes: Vec::with_capacity(payload.len() + 8),
            shifts: Vec::new(),
        };
        converter.step(0)?;
        Ok((converter.bytes, converter.shifts))
    }
}

type Converted = Result<(), DecodeError>;

struct Converter<'a> {
    conversion: &'a Conversion,
    payload: &'a [u8],
    reader: ValueReader<'a>,
    bytes: Vec<u8>,
    shifts: Vec<Shift>,
}

impl Converter<'_> {
    #[cfg_attr(on_demand, inline)]
    fn step(&mut self, id: StepId) -> Converted {
        self.reader.count_value()?;
        self.reader.input.descend(1)?;
        let converted = match &self.conversion.steps[id] {
            Step::Copy(scalar) => self.copying(|reader| reader.skip(*scalar)),
            Step::Narrow(integer) => self.narrow(*integer),
            Step::Opaque => self.opaque(),
            Step::Wrapped(inner) => self.step(*inner),
            Step::Option(item) => self.option(*item),
            Step::Items(len, parts) => self.items(*len, parts),
            Step::Fields(fields) => self.fields(fields),
            Step::Enum { variants, wide } => self.variant(variants, *wide),
        };
        self.reader.input.ascend(1);
        converted
    }

    /// Copies the bytes that `read` consumes.
    fn copying<T>(
        &mut self,
        read: impl FnOnce(&mut ValueReader<'_>) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let start = self.reader.input.offset();
        let value = read(&mut self.reader)?;
        self.copy_from(start);
        Ok(value)
    }

    #[cfg_attr(on_demand, inline)]
    fn copy_from(&mut self, original: usize) {
        let last = self.shifts.last().copied().unwrap_or(Shift { converted: 0, original: 0 });
        let converted = self.bytes.len();
        if converted - last.converted != original - last.original {
            self.shifts.push(Shift { converted, original });
        }
        self.bytes.extend_from_slice(&self.payload[original..self.reader.input.offset()]);
    }

    #[cfg_attr(on_demand, inline)]
    fn narrow(&mut self, integer: Scalar) -> Converted {
        let number = self.reader.input.read::<i64>()?;
        let bits = 8 * integer.max_bytes();
        let lowest = if integer.is_signed_word() { -1 << (bits - 1) } else { 0 };
        if !(lowest..lowest + (1i128 << bits)).contains(&number.into()) {
            return Err(invalid(number, integer.name()));
        }
        self.bytes.extend_from_slice(&number.to_le_bytes()[..integer.max_bytes()]);
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    fn opaque(&mut self) -> Converted {
        let len = self.reader.input.opaque()?.len();
        if !self.conversion.bare {
            self.bytes.extend_from_slice(&(len as u16).to_le_bytes());
        }
        self.copy_from(self.reader.input.offset() - len);
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    fn option(&mut self, item: StepId) -> Converted {
        if self.copying(|reader| reader.input.read::<bool>())? { self.step(item) } else { Ok(()) }
    }

    #[cfg_attr(on_demand, inline)]
    fn items(&mut self, len: Option<usize>, parts: &[StepId]) -> Converted {
        let len = len.map_or_else(|| self.copying(|reader| reader.input.item_count()), Ok)?;
        for _ in 0..len {
            let (original, converted) = (self.reader.input.offset(), self.bytes.len());
            for &part in parts {
                self.step(part)?;
            }
            self.reader.input.end_item(original)?;
            self.bytes.resize(self.bytes.len().max(converted + 1), 0);
        }
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    fn fields(&mut self, fields: &FieldSteps) -> Converted {
        for (name, step) in &fields.shared {
            self.step(*step).map_err(|error| error.in_field(name))?;
        }
        for (name, node) in &fields.extra {
            self.reader.value(*node).map_err(|error| error.in_field(name))?;
        }
        self.bytes.resize(self.bytes.len() + fields.missing, 0);
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    fn variant(&mut self, variants: &[VariantStep], wide: bool) -> Converted {
        let VariantStep { name, read_as } =
            &variants[self.reader.input.__variant(variants.len())?];
        let (index, fields) = read_as.as_ref().ok_or_else(|| {
            DecodeError::custom(format_args!("the reader's enum has no variant `{name}`"))
        })?;
        self.bytes.extend_from_slice(&index.to_le_bytes()[..1 + usize::from(wide)]);
        self.fields(fields).map_err(|error| error.in_field(name))
    }
}
