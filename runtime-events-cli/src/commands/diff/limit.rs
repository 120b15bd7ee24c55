//! Reads the value of `--fail-over`.

use runtime_events_analysis::diff::{Gate, Statistic};

use crate::statistic::{percentage, split, unquoted};

const FORMS: &str = "write 20%, 'p99 50%' or 'db.* mean 10%', in quotes";
const RELATIONS: [char; 4] = ['>', '=', ':', '≥'];

pub fn parse(text: &str) -> Result<Gate, String> {
    parse_gate(unquoted(text)).map_err(|cause| format!("{cause}; {FORMS}"))
}

fn parse_gate(text: &str) -> Result<Gate, String> {
    let (subject, limit) = split_limit(text).ok_or("it needs a rise in percent, with its `%`")?;
    let (name, statistic) = split(subject)?;
    let statistic = match statistic.unwrap_or(Statistic::P50) {
        // A longer run is no regression.
        Statistic::SelfTime | Statistic::SelfPerCall => Statistic::SelfPerCall,
        Statistic::Bytes | Statistic::BytesPerCall => Statistic::BytesPerCall,
        judged @ (Statistic::Percentile(_) | Statistic::Mean) => judged,
        judged @ (Statistic::Count | Statistic::Total) => judged,
        other => {
            return Err(format!(
                "the noise of `{other}` is not known, so give it a fixed limit with \
                 `rte stats --require`; this takes a percentile, mean, self, bytes, total or count"
            ));
        }
    };
    Ok(Gate { spans: (!name.is_empty()).then(|| name.into()), statistic, limit })
}

/// The percentage may come last or first.
fn split_limit(text: &str) -> Option<(&str, f64)> {
    let is_gap = |c: char| c.is_whitespace() || RELATIONS.contains(&c);
    let mut starts = text.match_indices(is_gap).map(|(at, gap)| at + gap.len()).chain([0]);
    let last = starts.find_map(|at| Some((&text[..at], percentage(&text[at..])?)));
    let first = || {
        let (limit, subject) = text.split_at(text.find('%')? + 1);
        Some((subject, percentage(limit)?))
    };
    let (subject, limit) = last.or_else(first)?;
    // A name may end in `>`, as `Vec<T>` does, but a space then follows it.
    let subject = subject.trim_end();
    let bare = subject.trim_end_matches(RELATIONS);
    let is_of_name = subject.ends_with('>') && subject.contains('<') && !bare.ends_with(' ');
    Some((if is_of_name { subject } else { bare }, limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_parses(spans: Option<&str>, statistic: Statistic, spellings: &[&str]) {
        for text in spellings {
            let gate = Gate { spans: spans.map(String::from), statistic, limit: 0.2 };
            assert_eq!(parse(text), Ok(gate), "{text}");
        }
    }

    #[test]
    fn limits_parse_in_all_accepted_forms() {
        assert_parses(None, Statistic::P50, &["20%", "+20 %", "'20%'", ">20%", "median 20,0%"]);
        assert_parses(
            None,
            Statistic::P99,
            &["p99 20%", "P99=20%", "p99:20%", "p99 >= +20%", "20% p99"],
        );
        assert_parses(Some("GET /*"), Statistic::P50, &["GET /* 20%", "'GET /*' p50>20%"]);
        assert_parses(Some("Vec<T>"), Statistic::P50, &["Vec<T> 20%", "Vec<T> > 20%"]);
        assert_parses(Some("a"), Statistic::BytesPerCall, &["a bytes 20%", "a bytes/call 20%"]);
    }

    #[test]
    fn errors_give_the_cause() {
        for (text, cause) in [
            ("20", "with its `%`"),
            ("0.2", "with its `%`"),
            ("p99", "with its `%`"),
            ("-5%", "with its `%`"),
            ("5ms", "with its `%`"),
            ("max 20%", "--require"),
            ("p42 20%", "not measured"),
        ] {
            let message = parse(text).unwrap_err();
            assert!(message.contains(cause) && message.ends_with(FORMS), "{text}: {message}");
        }
    }
}
