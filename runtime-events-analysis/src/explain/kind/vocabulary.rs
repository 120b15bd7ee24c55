//! Tells names from ids in routes and field values: `/users/alice` becomes `/users/*` once many
//! different words have each been seen only once after `/users/`.

use std::hash::BuildHasher;

use runtime_events::tools::route::{ID, looks_like_id};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Stands for a word at a place where many different words occur.
pub const ANY: &str = "*";

/// Once a place has this many words that were seen only once, it is taken to hold ids.
const MANY_SINGLES: u32 = 16;
/// A word that is seen this often is a name, even at such a place.
const OFTEN: u32 = 5;
/// A name that is seen this often stays one, whatever is learnt later.
const SETTLED: u32 = 2 * OFTEN;
const MAX_WORDS: usize = 1 << 16;
const MAX_NAMES: usize = MAX_WORDS / 4;
const MAX_WORDS_IN_TEXT: usize = 12;
const MAX_WORD_CHARS: usize = 64;

/// Where a word occurs: a hash of the span's event and of the words before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place(u64);

#[derive(Default)]
struct PlaceCounts {
    singles: u32,
    names: u32,
}

#[derive(Default)]
struct Word {
    seen: u32,
    is_name: bool,
}

#[derive(Default)]
pub struct Vocabulary {
    places: FxHashMap<Place, PlaceCounts>,
    /// By the place that follows the word.
    words: FxHashMap<Place, Word>,
    names: usize,
    /// How many times a word has been counted that was not yet a settled name.
    pub lessons: u64,
    /// How many times a word has been counted that has a digit, but is no id: `v2`.
    pub words_with_digits: u64,
}

impl Place {
    pub fn of_route(event_key: usize) -> Self {
        Self(event_key as u64)
    }

    pub fn of_field(event_key: usize, name: &str) -> Self {
        Self(!(event_key as u64)).after(name)
    }

    fn after(self, word: &str) -> Self {
        Self(FxBuildHasher.hash_one((self.0, word)))
    }
}

impl Vocabulary {
    /// Whether counting any word would first make it forget those that are not names.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.words.len() >= MAX_WORDS
    }

    /// Counts a word, and returns whether it is a name. A place has at most `max_names`.
    pub fn learn(&mut self, place: Place, word: &str, max_names: u32) -> bool {
        if self.is_full() {
            self.words.retain(|_, word| word.is_name);
        }
        self.words_with_digits += u64::from(word.bytes().any(|byte| byte.is_ascii_digit()));
        let word = self.words.entry(place.after(word)).or_default();
        word.seen = word.seen.saturating_add(1);
        self.lessons += u64::from(!word.is_name || word.seen <= SETTLED);
        if word.is_name && word.seen > 2 {
            return true;
        }
        let counts = self.places.entry(place).or_default();
        match word.seen {
            1 => counts.singles = counts.singles.saturating_add(1),
            2 => counts.singles = counts.singles.saturating_sub(1),
            _ => {}
        }
        let has_room = counts.names < max_names && self.names < MAX_NAMES;
        if !word.is_name && has_room && (counts.singles < MANY_SINGLES || word.seen >= OFTEN) {
            word.is_name = true;
            counts.names += 1;
            self.names += 1;
        }
        word.is_name
    }

    /// Whether a word is a name, in the light of all that has been learnt since it was seen.
    pub fn is_name(&self, place: Place, word: &str) -> bool {
        let holds_ids = self.places.get(&place).is_some_and(|all| all.singles >= MANY_SINGLES);
        match self.words.get(&place.after(word)) {
            Some(word) => word.is_name && (!holds_ids || word.seen >= SETTLED),
            None => !holds_ids,
        }
    }
}

/// Appends `text` to `out`, with placeholders for the words that are not names.
pub fn write_pattern(
    out: &mut String,
    text: &str,
    mut place: Place,
    mut is_name: impl FnMut(Place, &str) -> bool,
) {
    for part in text.split_inclusive([' ', '/']).take(MAX_WORDS_IN_TEXT) {
        let word = part.trim_end_matches([' ', '/']);
        let separator = &part[word.len()..];
        let word = match word {
            _ if is_placeholder(word) => word,
            _ if looks_like_id(word.as_bytes()) => ID,
            _ if is_name(place, word) => word,
            _ => ANY,
        };
        let end = word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(end, _)| end);
        out.push_str(&word[..end]);
        out.push_str(separator);
        place = place.after(word);
    }
}

pub fn is_placeholder(word: &str) -> bool {
    matches!(word, "" | ID | ANY)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learn(vocabulary: &mut Vocabulary, text: &str) -> String {
        let mut out = String::new();
        write_pattern(&mut out, text, Place::of_route(0), |at, word| vocabulary.learn(at, word, 8));
        out
    }

    #[test]
    fn numbers_are_ids_at_first_sight() {
        let pattern = learn(&mut Vocabulary::default(), "GET /v2/item/7/3fa85f64-5717");
        assert_eq!(pattern, "GET /v2/item/{id}/{id}");
    }

    #[test]
    fn endless_new_words_take_bounded_memory_and_leave_other_places_alone() {
        let mut vocabulary = Vocabulary::default();
        let mut last = String::new();
        for number in 0..2 * MAX_WORDS {
            let slug: String = number.to_string().bytes().map(|b| char::from(b + 49)).collect();
            last = learn(&mut vocabulary, &format!("/users/{slug}/orders"));
        }
        assert_eq!(last, "/users/*/orders");
        assert_eq!(learn(&mut vocabulary, "/report"), "/report");
        assert!(vocabulary.words.len() <= MAX_WORDS && vocabulary.places.len() < 20);
    }
}
