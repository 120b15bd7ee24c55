//! The ring file: its settings, folder, storage, catalog and history.

pub(super) mod catalog;
mod dead_files;
mod folder;
pub(super) mod history;
pub(super) mod home;
pub(super) mod recorder;
pub(super) mod settings;
pub(super) mod start_error;
pub(super) mod storage;
