//! Lists of globs over event names, such as `-*,http.*`. Nothing here allocates.

use crate::format::record::LATE_FIELDS;

/// A comma-separated list of globs. `-` before a glob excludes, and the last match wins.
#[derive(Clone, Copy, Debug)]
pub struct Filter<'a>(pub &'a str);

impl<'a> Filter<'a> {
    /// Yields each glob in order, with `true` for an inclusion and `false` for an exclusion.
    pub fn rules(self) -> impl DoubleEndedIterator<Item = (bool, &'a str)> {
        let rules = self.0.split(',').map(str::trim).filter(|rule| !rule.is_empty());
        rules.map(|rule| match rule.strip_prefix('-') {
            Some(glob) => (false, glob.trim_start()),
            None => (true, rule.strip_prefix('+').unwrap_or(rule).trim_start()),
        })
    }

    /// Whether `name` passes the filter. A name that matches no glob passes unless the first rule
    /// is an inclusion, so `http.*` alone selects only those events.
    pub fn includes(self, name: &str) -> bool {
        match self.rules().rfind(|(_, glob)| glob_matches(glob, name)) {
            Some((included, _)) => included,
            None => !matches!(self.rules().next(), Some((true, _))),
        }
    }

    /// Whether the filter switches `name` on. An event that was declared `disabled` needs an
    /// inclusion that matches it, and a lone `*` does not count: that stands for the usual events.
    pub fn enables(self, name: &str, is_declared_disabled: bool) -> bool {
        // Late fields go with their spans, unless a glob other than a lone `*` excludes them.
        if name == LATE_FIELDS {
            let rule = self.rules().rfind(|&(_, glob)| glob != "*" && glob_matches(glob, name));
            return rule.is_none_or(|(included, _)| included);
        } else if !is_declared_disabled {
            return self.includes(name);
        }
        let mut rules = self.rules().filter(|&rule| rule != (true, "*"));
        rules.rfind(|(_, glob)| glob_matches(glob, name)).is_some_and(|(included, _)| included)
    }
}

/// Whether all of `name` matches `glob`, where `*` is any text and `?` is any one character.
pub fn glob_matches(glob: &str, name: &str) -> bool {
    let (mut glob, mut name) = (glob.chars(), name.chars());
    let mut after_last_star = None;
    loop {
        match glob.next() {
            Some('*') => after_last_star = Some((glob.clone(), name.clone())),
            wanted => match (wanted, name.next()) {
                (None, None) => return true,
                (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {}
                _ => {
                    let Some((retry_glob, retry_name)) = &mut after_last_star else { return false };
                    if retry_name.next().is_none() {
                        return false;
                    }
                    (glob, name) = (retry_glob.clone(), retry_name.clone());
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_whole_names() {
        for (glob, name) in
            [("*", ""), ("a*c", "abbc"), ("*.d?ne", "http.döne"), ("a*b*c", "abbcbc")]
        {
            assert!(glob_matches(glob, name), "{glob} on {name}");
        }
        for (glob, name) in [("", "a"), ("a*c", "abcd"), ("http", "http.done"), ("?", "")] {
            assert!(!glob_matches(glob, name), "{glob} on {name}");
        }
    }

    #[test]
    fn the_last_match_wins() {
        let filter = Filter(" -* , http.* ,-http.noisy,");
        assert!(filter.includes("http.done"));
        assert!(!filter.includes("http.noisy"));
        assert!(!filter.includes("db.query"));
    }

    #[test]
    fn a_disabled_event_needs_an_inclusion_other_than_a_lone_star() {
        for globs in ["db.row", "db.*", "*,db.row", "db.row,*", "-*,db.row", "**"] {
            assert!(Filter(globs).enables("db.row", true), "{globs}");
        }
        for globs in ["", "*", "-http.*", "*,-http.*", "http.*", "db.*,-*.row", "db.row,-*,*"] {
            assert!(!Filter(globs).enables("db.row", true), "{globs}");
        }
    }

    #[test]
    fn the_first_rule_decides_for_unmatched_names() {
        assert!(Filter("").includes("db.query"));
        assert!(Filter("-http.*").includes("db.query"));
        assert!(!Filter("http.*").includes("db.query"));
    }
}
