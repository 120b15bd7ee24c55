//! All platform code.

pub(crate) mod inspect;
mod mapping;

pub(crate) use mapping::Mapping;
