//! The sites that a new file's catalog starts with: those in the link section, and those created at
//! run time. Any other site is added when it first fires.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceRef;

use super::declaration::{Name, Site, SiteSchema};
use crate::format::catalog::{EventKind, MAX_ENTRIES};
use crate::sys;

/// Two declarations are the same event if they have the same name, kind and schema.
type Identity<'a> = (&'a str, EventKind, &'a [u8]);
type Link = OnceRef<'static, DynamicSite>;

struct DynamicSite {
    site: Site,
    identity: Identity<'static>,
    next: Link,
}

/// The sites created at run time, as a hash table of append-only lists. There is no lock, since
/// start-up cannot wait for one, and a forked child could inherit it locked.
static DYNAMIC: [Link; 256] = [const { Link::new() }; 256];
static DYNAMIC_COUNT: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn sites() -> impl Iterator<Item = &'static Site> {
    // SAFETY: only `__site` adds to the section, and no other version of this crate shares it.
    let linked = unsafe { sys::link_section::<Site>() }.iter().flatten().copied();
    let nodes =
        DYNAMIC.iter().flat_map(|first| std::iter::successors(first.get(), |node| node.next.get()));
    linked.chain(nodes.map(|node| &node.site))
}

/// Finds or creates the site with this identity. Returns `None` if there are too many sites.
pub(crate) fn intern(identity: Identity<'_>, file: &str, line: u32) -> Option<&'static Site> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(identity);
    let mut link = &DYNAMIC[hash as usize % DYNAMIC.len()];
    let mut ours = None;
    loop {
        let node = match link.get() {
            Some(node) => node,
            None if DYNAMIC_COUNT.load(Relaxed) >= MAX_ENTRIES => return None,
            None => {
                let ours = *ours.get_or_insert_with(|| DynamicSite::leak(identity, file, line));
                DYNAMIC_COUNT.fetch_add(link.set(ours).is_ok().into(), Relaxed);
                continue;
            }
        };
        if node.identity == identity {
            return Some(&node.site);
        }
        link = &node.next;
    }
}

impl DynamicSite {
    fn leak((name, kind, schema): Identity<'_>, file: &str, line: u32) -> &'static Self {
        let (name, schema) = (&*String::from(name).leak(), &*Vec::from(schema).leak());
        let file = String::from(file).leak();
        let site = Site::new(Name::Literal(name), kind, SiteSchema::Bytes(schema), file, line);
        Box::leak(Box::new(Self { site, identity: (name, kind, schema), next: Link::new() }))
    }
}
