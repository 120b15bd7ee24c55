//! The view's settings, and the keys that change them.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use runtime_events::tools::Filter;

use crate::commands::top::panes::{COUNTERS, Entry, FUNCTIONS, Pane, SPANS, TABLES};

/// The index of the pane that shows a launched program's output and `rte`'s warnings.
pub const OUTPUT: usize = TABLES;
pub const PANES: usize = TABLES + 1;
/// The window lengths that `w` cycles through, in intervals.
const WINDOWS: [u64; 3] = [10, 60, 1];
const MAX_FILTER_BYTES: usize = 256;

#[derive(Default)]
pub struct Controls {
    pub focus: usize,
    pub is_zoomed: bool,
    pub is_frozen: bool,
    pub filter: String,
    pub is_typing: bool,
    pub panes: [PaneControls; PANES],
    window: usize,
}

#[derive(Default)]
pub struct PaneControls {
    pub sort: usize,
    pub is_reversed: bool,
    /// The number of rows hidden above the pane, or below it for the output pane.
    pub scroll: usize,
    /// Set by each draw: whether the pane has rows, how many fit, and its sortable columns.
    pub exists: bool,
    pub page: usize,
    pub sortable: Vec<usize>,
}

/// An action on the terminal that a key requests.
#[derive(Debug, PartialEq)]
pub enum Request {
    Quit,
    Suspend,
    Repaint,
}

impl Controls {
    pub fn new() -> Self {
        let mut controls = Self::default();
        // Sort spans by self time and counters by rate. Threads keep a stable order, by name.
        controls.panes[SPANS].sort = 1;
        controls.panes[COUNTERS].sort = 1;
        controls.panes[FUNCTIONS].sort = 1;
        controls
    }

    pub fn periods(&self) -> u64 {
        WINDOWS[self.window]
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Request> {
        // Windows reports AltGr, which types ordinary characters, as Ctrl and Alt.
        if key.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT) == KeyModifiers::CONTROL {
            match key.code {
                KeyCode::Char('c') => return Some(Request::Quit),
                KeyCode::Char('z') => return Some(Request::Suspend),
                KeyCode::Char('l') => return Some(Request::Repaint),
                KeyCode::Char('u') if self.is_typing => self.filter.clear(),
                KeyCode::Char('h') if self.is_typing => _ = self.filter.pop(),
                _ => {}
            }
        } else if key.code == KeyCode::Esc {
            self.filter.clear();
            // While the user types, Esc leaves the zoom as it is.
            self.is_zoomed &= self.is_typing;
            self.is_typing = false;
        } else if self.is_typing {
            self.edit_filter(key.code);
        } else if matches!(key.code, KeyCode::Char('q' | 'Q')) {
            return Some(Request::Quit);
        } else {
            self.command(key.code);
        }
        None
    }

    fn edit_filter(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(typed) if self.filter.len() < MAX_FILTER_BYTES => self.filter.push(typed),
            KeyCode::Backspace => _ = self.filter.pop(),
            KeyCode::Enter => self.is_typing = false,
            _ => {}
        }
    }

    fn command(&mut self, key: KeyCode) {
        let page = self.panes[self.focus].page.max(1) as isize;
        match key {
            KeyCode::Tab => self.move_focus(1),
            KeyCode::BackTab => self.move_focus(PANES - 1),
            KeyCode::Right | KeyCode::Char('s' | 'l' | '>') => self.move_sort(1),
            KeyCode::Left | KeyCode::Char('S' | 'h' | '<') => self.move_sort(-1),
            KeyCode::Char('r') => self.panes[self.focus].is_reversed ^= true,
            KeyCode::Down | KeyCode::Char('j') => self.scroll(1),
            KeyCode::Up | KeyCode::Char('k') => self.scroll(-1),
            KeyCode::PageDown => self.scroll(page),
            KeyCode::PageUp => self.scroll(-page),
            KeyCode::End | KeyCode::Char('G') => self.scroll(isize::MAX),
            KeyCode::Home | KeyCode::Char('g') => self.scroll(-isize::MAX),
            KeyCode::Char('/' | 'f') => self.is_typing = true,
            KeyCode::Char('w') => self.window = (self.window + 1) % WINDOWS.len(),
            KeyCode::Char('z') | KeyCode::Enter => self.is_zoomed ^= true,
            KeyCode::Char(' ' | 'p') => self.is_frozen ^= true,
            _ => {}
        }
    }

    pub fn move_focus(&mut self, step: usize) {
        let mut others = (1..=PANES).map(|turn| (self.focus + turn * step) % PANES);
        self.focus = others.find(|&pane| self.panes[pane].exists).unwrap_or(self.focus);
    }

    fn move_sort(&mut self, step: isize) {
        let pane = &mut self.panes[self.focus];
        if !pane.sortable.is_empty() {
            let at = pane.sortable.iter().position(|&column| column == pane.sort).unwrap_or(0);
            let next = (at as isize + step).rem_euclid(pane.sortable.len() as isize);
            pane.sort = pane.sortable[next as usize];
            pane.is_reversed = false;
            pane.scroll = 0;
        }
    }

    fn scroll(&mut self, down: isize) {
        let scroll = &mut self.panes[self.focus].scroll;
        *scroll = scroll.saturating_add_signed(if self.focus == OUTPUT { -down } else { down });
    }

    /// Plain text matches any part of a name, and globs match as for `--filter`. Case is ignored.
    pub fn matches(&self, text: &str) -> bool {
        let filter = self.filter.trim().to_lowercase();
        match filter.starts_with('-') || filter.contains(['*', '?', ',']) {
            true => Filter(&filter).includes(&text.to_lowercase()),
            false => filter.is_empty() || text.to_lowercase().contains(&filter),
        }
    }

    /// The rows of a pane that match the filter, sorted.
    pub fn visible_rows<'a>(&self, index: usize, pane: &'a Pane) -> Vec<&'a [Entry]> {
        let is_match = |entry: &Entry| match entry {
            Entry::Name(name) => self.matches(name),
            Entry::Stack(names) => names.iter().any(|name| self.matches(name)),
            _ => false,
        };
        let rows = pane.rows.iter().map(Vec::as_slice);
        let mut rows: Vec<_> = rows.filter(|row| row.iter().any(is_match)).collect();
        let PaneControls { sort, is_reversed, .. } = self.panes[index];
        rows.sort_by(|a, b| match (&a[sort], &b[sort]) {
            (Entry::Name(a), Entry::Name(b)) => a.cmp(b),
            (a, b) => b.value().total_cmp(&a.value()),
        });
        if is_reversed {
            rows.reverse();
        }
        rows
    }
}
