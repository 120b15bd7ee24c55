//! All platform code.

mod mapping;

pub(crate) use mapping::Mapping;
