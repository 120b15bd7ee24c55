//! The view, drawn on ratatui's test backend.

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Color;
use runtime_events_analysis::aggregate::{EventTally, Number, SpanTally};
use runtime_events_analysis::stats::EventLabel;
use runtime_events_analysis::top::{History, Interval, NameTally, OpenSpan, Report, ThreadRow};

use super::controls::{Controls, Request};
use super::draw::{ViewData, draw};
use crate::commands::top::panes;

const SECOND: u64 = 1_000_000_000;

fn span(count: u64, ns: u64) -> NameTally {
    let tally =
        SpanTally { count, max_ns: ns, self_ns: count * ns, ..SpanTally::new(vec![(ns, count)]) };
    NameTally::Span { tally: Box::new(tally), p99_ns: ns, is_idle: false }
}

/// Queries get slower and rarer, second by second.
fn second(number: u64, extra_name: &'static str) -> Interval {
    let open = |name: &str, age_ns| OpenSpan { name: name.into(), age_ns };
    let spans = vec![open("http.handle", 9_000_000), open("db.query", 4_000_000)];
    let label = |name: &str| {
        let is_int_counter = name == "queue.depth";
        EventLabel { name: name.into(), is_int_counter, ..EventLabel::default() }.into()
    };
    let [mut depth, misses] = [1, 7].map(|count| EventTally { count, ..EventTally::default() });
    depth.values.add(Number::Int(i128::from(number) - 2), number);
    Interval {
        number,
        start_ns: number * SECOND,
        end_ns: (number + 1) * SECOND,
        records: 1000,
        lost: if number == 5 { 42 } else { 0 },
        names: vec![
            (0, label("db.query"), span(60 - number * 10, (number + 1) << 20)),
            (1, label("http.handle"), span(400, 1 << 10)),
            (2, label(extra_name), span(1, 100)),
            (3, label("queue.depth"), NameTally::Event(Box::new(depth))),
            (4, label("cache.miss"), NameTally::Event(Box::new(misses))),
        ],
        threads: vec![ThreadRow { tid: 7, name: "worker".into(), spans, ..ThreadRow::default() }],
        ..Interval::default()
    }
}

struct View {
    data: ViewData,
    controls: Controls,
}

impl View {
    fn new(extra_name: &'static str) -> Self {
        let mut history = History::default();
        (0..6).for_each(|number| history.push(second(number, extra_name)));
        let report = history.report(10, SECOND).unwrap();
        let panes = panes::of(&report);
        let data = ViewData { tables: Some((report, panes)), ..ViewData::default() };
        Self { data, controls: Controls::new() }
    }

    fn drawn(&mut self, width: u16, height: u16, is_colored: bool) -> TestBackend {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| draw(frame, &self.data, &mut self.controls, is_colored)).unwrap();
        terminal.backend().clone()
    }

    fn lines(&mut self, width: u16, height: u16) -> Vec<String> {
        let text = self.drawn(width, height, true).to_string();
        text.lines().map(|line| line.split('"').nth(1).unwrap().trim_end().into()).collect()
    }

    /// Presses each key on a screen of 100 by 12, and returns the first word of each row.
    fn after(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            self.lines(100, 12);
            let code = match key {
                '\t' => KeyCode::Tab,
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            assert_eq!(self.controls.press(code.into()), None);
        }
        let lines = self.lines(100, 12);
        let words = lines[1..11].iter().filter_map(|line| line.split_whitespace().next());
        words.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_wide_screen_shows_every_column() {
    assert_eq!(
        View::new("gc").lines(104, 12),
        [
            "waiting for a process  lost 42 records  1,000 records/s over 6.00 s",
            "span          ▼self%   rate/s    rate history      p50      p99    p99.9      max     p99 history   open",
            "db.query       99.6%     35.0          ▇▆▅▄▃▂  2.11 ms  6.29 ms  6.29 ms  6.29 ms          ▂▃▄▅▆▇",
            "http.handle     0.4%      400          ▇▇▇▇▇▇  1.02 µs  1.02 µs  1.02 µs  1.02 µs          ▇▇▇▇▇▇",
            "gc              0.0%     1.00          ▇▇▇▇▇▇   100 ns   100 ns   100 ns   100 ns          ▇▇▇▇▇▇",
            "counter or event   ▼rate/s             rate history   last    min   mean    max             mean history",
            "cache.miss            7.00                   ▇▇▇▇▇▇",
            "queue.depth           1.00                   ▇▇▇▇▇▇      3     -2    0.5      3                   ▁▂▃▅▆▇",
            "thread▲    tid   records/s    cpu      for  in",
            "worker       7           0         4.00 ms  http.handle > db.query",
            "",
            "q quit  / filter  ←→ sort  tab pane  ↑↓ scroll  w window  z zoom  p freeze  r reverse"
        ]
    );
}

#[test]
fn a_doc_comment_gets_the_spare_width_and_is_dropped_first() {
    let mut label = EventLabel { name: "cpu.load".into(), ..EventLabel::default() };
    label.meaning.unit = Some("ratio".into());
    label.meaning.doc = Some("Share of\x1b one core, averaged over the last second.".into());
    let mut tally = EventTally { count: 1, ..EventTally::default() };
    tally.values.add(Number::Float(0.25), 0);
    let names = vec![(0, label.into(), NameTally::Event(Box::new(tally)))];
    let report = Report::of(&Interval { end_ns: SECOND, names, ..Interval::default() });
    let panes = panes::of(&report);
    let data = ViewData { tables: Some((report, panes)), ..ViewData::default() };
    let mut view = View { data, controls: Controls::new() };
    let wide = &view.lines(120, 6)[2];
    assert!(wide.contains(r"▇  Share of\u{1b} one core") && wide.ends_with('…'), "{wide}");
    let narrow = &view.lines(48, 6)[2];
    assert_eq!(
        Vec::from_iter(narrow.split_whitespace())[..4],
        ["cpu.load", "1.00", "0.25", "0.25"]
    );
    assert!(narrow.ends_with("ratio"), "{narrow}");
}

#[test]
fn a_narrow_screen_keeps_the_main_columns_and_the_ends_of_names() {
    let lines = View::new("a::very::long::path::to::a::function").lines(48, 14);
    assert_eq!(
        lines[1..5],
        [
            "span                    ▼self%   rate/s      p99",
            "db.query                 99.6%     35.0  6.29 ms",
            "http.handle               0.4%      400  1.02 µs",
            "…ath::to::a::function     0.0%     1.00   100 ns",
        ]
    );
}

#[test]
fn any_size_can_be_drawn_whatever_the_keys_have_done() {
    for keys in ["", "G\tG\tG\tG", "z\t\t\tg", "/no such name", "sssrp"] {
        let mut view = View::new("名前が長い名前が長い名前が長い");
        view.data.output = (0..50).map(|line| line.to_string()).collect();
        view.after(keys);
        for (width, height) in
            (0..32).chain([79, 400]).flat_map(|w| (0..7).map(move |h| (w, h * h)))
        {
            let drawn = view.drawn(width, height, true);
            let is_blank = drawn.buffer().content.iter().all(|cell| cell.symbol() == " ");
            assert_eq!(is_blank, width == 0 || height == 0, "{width} by {height}");
        }
    }
}

#[test]
fn keys_sort_the_pane_that_has_the_focus() {
    let mut view = View::new("gc");
    let rest = "counter cache.miss queue.depth thread▲ worker";
    assert_eq!(view.after(""), format!("span db.query http.handle gc {rest}"));
    assert_eq!(view.after("s"), format!("span http.handle db.query gc {rest}"));
    assert_eq!(view.after("r"), format!("span gc db.query http.handle {rest}"));
    assert_eq!(view.after("SS"), format!("span▲ db.query gc http.handle {rest}"));
    assert_eq!(view.after("\trz"), "counter queue.depth cache.miss");
}

#[test]
fn the_filter_takes_text_or_globs() {
    let mut view = View::new("gc");
    assert_eq!(view.after("/Q"), "span db.query counter queue.depth thread▲ worker");
    assert_eq!(view.after("\x1b/*.miss,gc\n"), "span gc counter cache.miss");
    assert!(view.lines(100, 12)[11].starts_with("filter: *.miss,gc  q quit  esc clear"));
    assert_eq!(view.after("/?"), "counter cache.miss");
    assert_eq!(view.after("\x1b/quit"), "No");
    let control_c = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    assert_eq!(view.controls.press(control_c), Some(Request::Quit));
}

#[test]
fn output_shows_its_last_lines_and_scrolls_back() {
    let mut view = View::new("gc");
    view.data.output = (1..=30).map(|line| line.to_string()).collect();
    assert!(view.after("").ends_with("output 30"));
    assert_eq!(view.after("\t\t\tzk"), "output 21 22 23 24 25 26 27 28 29");
    assert_eq!(view.after("g"), "output 1 2 3 4 5 6 7 8 9");
}

#[test]
fn names_are_escaped_and_colour_can_be_left_out() {
    let mut view = View::new("\x1b[2J\n\u{202e}");
    assert!(view.lines(120, 12)[4].starts_with(r"\u{1b}[2J\n\u{202e}"));
    let mut has_color = |is_colored| {
        view.drawn(80, 24, is_colored).buffer().content.iter().any(|cell| cell.fg != Color::Reset)
    };
    assert!(has_color(true) && !has_color(false));
}
