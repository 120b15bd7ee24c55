//! The ring file: its settings, folder, storage and catalog.

pub(super) mod catalog;
mod dead_files;
mod folder;
pub(super) mod home;
pub(super) mod recorder;
pub(super) mod settings;
pub(super) mod start_error;
pub(super) mod storage;
