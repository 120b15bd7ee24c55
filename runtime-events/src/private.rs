//! What generated code uses. No part of the public API: the macro crate is pinned to this version.
