//! All platform code.
