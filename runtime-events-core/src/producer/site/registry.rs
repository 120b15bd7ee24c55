//! The sites that a new file's catalog starts with: those in the link section, and those created at
//! run time. Any other site is added when it first fires.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceRef;

use super::declaration::{Name, Site, SiteSchema};
use crate::format::catalog::{Entry, EventKind, MAX_ENTRIES};
use crate::sys;

/// Two declarations are the same event if they have the same name, kind, schema and callsite.
type Identity<'a> = (&'a str, EventKind, &'a [u8], Option<(&'a str, u32)>);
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

/// Of several declarations of one event, the first to be published describes it. So those that have
/// options come first, whatever the linker's order.
pub(crate) fn sites() -> impl Iterator<Item = &'static Site> {
    // SAFETY: only `__site` adds to the section, and no other version of this crate shares it.
    let linked = unsafe { sys::link_section::<Site>() }.iter().flatten().copied();
    let nodes =
        DYNAMIC.iter().flat_map(|first| std::iter::successors(first.get(), |node| node.next.get()));
    let with_options = linked.clone().filter(|site| site.has_options());
    let others = linked.filter(|site| !site.has_options());
    with_options.chain(others).chain(nodes.map(|node| &node.site))
}

/// Finds or creates the site that declares `entry`. Returns `None` if there are too many sites.
pub(crate) fn intern(entry: Entry<'_>) -> Option<&'static Site> {
    let identity = identity_of(entry);
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(identity);
    let mut link = &DYNAMIC[hash as usize % DYNAMIC.len()];
    let mut ours = None;
    loop {
        let node = match link.get() {
            Some(node) => node,
            None if DYNAMIC_COUNT.load(Relaxed) >= MAX_ENTRIES => return None,
            None => {
                let ours = *ours.get_or_insert_with(|| DynamicSite::leak(entry));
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

fn identity_of(entry: Entry<'_>) -> Identity<'_> {
    (entry.name, entry.kind, entry.schema, entry.callsite())
}

impl DynamicSite {
    fn leak(entry: Entry<'_>) -> &'static Self {
        let entry = leak_entry(entry);
        let site = Site::of_entry(entry);
        Box::leak(Box::new(Self { site, identity: identity_of(entry), next: Link::new() }))
    }
}

fn leak_entry(entry: Entry<'_>) -> Entry<'static> {
    let [name, file, module] =
        [entry.name, entry.file, entry.module].map(|text| &*String::from(text).leak());
    let Entry { kind, switch, line, .. } = entry;
    let (schema, notes) = (&*Vec::from(entry.schema).leak(), entry.notes.flags_only());
    Entry { kind, switch, name, file, line, schema, module, notes }
}

impl Site {
    fn of_entry(entry: Entry<'static>) -> Self {
        let name = match entry.module {
            "" => Name::Literal(entry.name),
            module => Name::InModule(Box::leak(Box::new((entry.name, module)))),
        };
        Self::new(name, entry.kind, SiteSchema::Bytes(entry.schema), entry.file, entry.line)
    }

    /// A site that no list holds, for when [`intern`] has no more room.
    #[cfg(any(feature = "log", feature = "tracing"))]
    pub(crate) fn unlisted(entry: Entry<'_>) -> &'static Self {
        Box::leak(Box::new(Self::of_entry(leak_entry(entry))))
    }
}
