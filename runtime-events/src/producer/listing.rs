//! The sites that a new file lists from its start: those in the link section, and those made at
//! run time. Any other is listed when it first fires.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use once_cell::sync::OnceCell;

use super::site::{Name, Schema, Site};
use super::startup;
use crate::format::catalog::{EventKind, MAX_ENTRIES, MAX_NAME_BYTES, MAX_SCHEMA_BYTES};
use crate::{Error, ErrorKind, sys};

/// Puts a reference to a site in the link section.
#[doc(hidden)]
#[macro_export]
#[cfg(all(recording, not(feature = "off")))]
macro_rules! __list_site {
    ($site:path) => {
        const _: () = {
            #[used]
            #[cfg_attr(target_os = "linux", unsafe(link_section = "runtime_events_v1"))]
            #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__rt_events_v1"))]
            static __RUNTIME_EVENTS_LISTED: &$crate::__private::Site = &$site;
        };
    };
}

/// Does nothing where probes are compiled away.
#[doc(hidden)]
#[macro_export]
#[cfg(not(all(recording, not(feature = "off"))))]
macro_rules! __list_site {
    ($site:path) => {};
}

/// A list that start-up can walk without a lock.
struct Node {
    site: Site,
    next: OnceCell<&'static Node>,
}

struct Dynamic {
    sites: BTreeMap<(&'static str, EventKind, &'static [u8]), &'static Site>,
    end: &'static OnceCell<&'static Node>,
}

static FIRST_DYNAMIC: OnceCell<&'static Node> = OnceCell::new();
static DYNAMIC: Mutex<Dynamic> =
    Mutex::new(Dynamic { sites: BTreeMap::new(), end: &FIRST_DYNAMIC });

pub(super) fn sites() -> impl Iterator<Item = &'static Site> {
    // SAFETY: only `__list_site` fills the section. Its name has a version, which changes with the
    // layout of `Site` and with every major release.
    let linked = unsafe { sys::link_section::<Site>() }.iter().flatten().copied();
    let nodes = std::iter::successors(FIRST_DYNAMIC.get(), |node| node.next.get());
    linked.chain(nodes.map(|node| &node.site))
}

impl Site {
    /// The site for an event declared at run time. Equal declarations share one, which is never freed.
    ///
    /// # Errors
    ///
    /// If the name or the schema is not acceptable, or the file has no room for another event.
    pub fn dynamic(
        name: &str,
        kind: EventKind,
        schema: &[u8],
        file: &str,
        line: u32,
    ) -> Result<&'static Self, Error> {
        let error = |kind, cause: &str| {
            Error::new(kind, format!("cannot register event {name:?}: {cause}"))
        };
        if let Some(cause) = objection(name, schema) {
            return Err(error(ErrorKind::InvalidInput, &cause));
        }
        let full = || {
            let cause = format!(
                "the ring file holds at most {MAX_ENTRIES} events, and has no room for another; \
                 put what varies in the payload, not in the name"
            );
            error(ErrorKind::LimitReached, &cause)
        };
        let recorder = startup::recorder();
        let mut dynamic = DYNAMIC.lock().unwrap_or_else(PoisonError::into_inner);
        let known: &BTreeMap<(&str, EventKind, &[u8]), _> = &dynamic.sites;
        let site = match known.get(&(name, kind, schema)) {
            Some(site) => *site,
            None if known.len() >= MAX_ENTRIES => return Err(full()),
            None => dynamic.add(name, kind, schema, file, line),
        };
        match recorder {
            Some(recorder) if site.publish(recorder).is_none() => {
                site.refuse(recorder);
                Err(full())
            }
            _ => Ok(site),
        }
    }
}

impl Dynamic {
    fn add(
        &mut self,
        name: &str,
        kind: EventKind,
        schema: &[u8],
        file: &str,
        line: u32,
    ) -> &'static Site {
        let (name, schema) = (&*String::from(name).leak(), &*Vec::from(schema).leak());
        let site = Site::with_schema(
            Name::Literal(name),
            kind,
            Schema::Bytes(schema),
            String::from(file).leak(),
            line,
        );
        let node =
            *self.end.get_or_init(|| Box::leak(Box::new(Node { site, next: OnceCell::new() })));
        self.end = &node.next;
        self.sites.insert((name, kind, schema), &node.site);
        &node.site
    }
}

fn objection(name: &str, schema: &[u8]) -> Option<String> {
    if name.is_empty() {
        Some("its name is empty; give it one, such as \"db.query\"".into())
    } else if name.len() > MAX_NAME_BYTES {
        Some(format!("its name has {} bytes; shorten it to {MAX_NAME_BYTES}", name.len()))
    } else if name.contains('\0') {
        Some("its name holds a NUL; remove that".into())
    } else if schema.len() > MAX_SCHEMA_BYTES {
        Some(format!("its schema is over {MAX_SCHEMA_BYTES} bytes; record fewer fields"))
    } else {
        None
    }
}
