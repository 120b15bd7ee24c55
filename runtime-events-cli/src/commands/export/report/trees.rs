//! Chooses the trees of the page, and how much of each, so that they fit.
//!
//! The trees of findings come first. Then each reason for keeping a tree gets a share of the room for
//! whole trees. The rest goes to first rows, so that a search finds as many requests as it can, and
//! whatever is left after that makes those whole too.

use std::collections::HashMap;

use runtime_events::tools::Reader;
use runtime_events_analysis::overview::{Detail, Drawer, Forest, Reports, Spot, Tree, Worth};

use super::{Room, about};
use crate::export::html::data::Report;
use crate::export::html::json;
use crate::term::units::{count, counted};

/// A tree is drawn with the first of these at which it is small enough.
const DETAILS: [Detail; 4] = [
    Detail { rows: usize::MAX, fields: 64, characters: 2000 },
    Detail { rows: 600, fields: 32, characters: 200 },
    Detail { rows: 100, fields: 16, characters: 100 },
    Detail { rows: 1, fields: 4, characters: 40 },
];
const FIRST_ROW: Detail = Detail { rows: 0, fields: 16, characters: 100 };
const FINDING_TREE_BYTES: usize = 400_000;
const OTHER_TREE_BYTES: usize = 100_000;
/// Each reason, with the percentage of the room that its whole trees get at first.
const SHARES: [(Worth, usize); 7] = [
    (Worth::Incident, 20),
    (Worth::Slow, 10),
    (Worth::Failed, 10),
    (Worth::Unfinished, 5),
    (Worth::Sampled, 10),
    (Worth::Head, 0),
    (Worth::OfKind, 0),
];
/// For the key `typical`, which is filled in last.
const LINK_BYTES: usize = r#","typical":99999"#.len();

struct Chosen {
    tree: Tree,
    bytes: usize,
    is_whole: bool,
    typical: Option<usize>,
}

struct Chooser<'a> {
    forest: &'a Forest,
    drawer: Drawer<'a>,
    reader: &'a Reader,
    /// How many processes the report lists in any case.
    listed: usize,
    room: usize,
    chosen: HashMap<usize, Chosen>,
}

impl Chooser<'_> {
    fn is_whole(&self, id: usize) -> bool {
        self.chosen.get(&id).is_some_and(|chosen| chosen.is_whole)
    }

    /// Returns whether there was room. Replaces the tree's first row, if that was chosen before.
    fn put(&mut self, id: usize, tree: Tree, (bytes, is_whole): (usize, bool)) -> bool {
        let process = (tree.process >= self.listed).then(|| &self.reader.processes()[tree.process]);
        let bytes = bytes + LINK_BYTES + process.map_or(0, |new| json::size(&about::process(new)));
        let earlier = self.chosen.get(&id);
        let (freed, typical) =
            earlier.map_or((0, None), |earlier| (earlier.bytes, earlier.typical));
        let Some(room) = (self.room + freed).checked_sub(bytes) else { return false };
        self.room = room;
        self.chosen.insert(id, Chosen { tree, bytes, is_whole, typical });
        true
    }

    fn add_whole(&mut self, id: usize, max_bytes: usize, spots: &[&Spot]) -> bool {
        if self.is_whole(id) {
            return true;
        }
        let mut drawn = DETAILS.iter().map(|&detail| self.drawer.draw(id, detail, spots));
        let fitting = drawn.find_map(|tree| {
            Some((json::size(&tree), tree)).filter(|(bytes, _)| *bytes <= max_bytes)
        });
        // A tree that is too large at any detail must not keep the others out.
        fitting.is_none_or(|(bytes, tree)| self.put(id, tree, (bytes, true)))
    }

    fn add_first_row(&mut self, id: usize) -> bool {
        self.chosen.contains_key(&id) || {
            let tree = self.drawer.draw(id, FIRST_ROW, &[]);
            let bytes = json::size(&tree);
            self.put(id, tree, (bytes, false))
        }
    }

    fn add_typical(&mut self, id: usize, ns: Option<u64>, max_bytes: usize) {
        let lacks_one = self.chosen.get(&id).is_some_and(|chosen| chosen.typical.is_none());
        if let Some(typical) = self.forest.typical(id, ns).filter(|_| lacks_one) {
            self.add_whole(typical, max_bytes, &[]);
            self.chosen.entry(id).and_modify(|chosen| chosen.typical = Some(typical));
        }
    }

    /// Adds whole trees until no more than `least_room` is left.
    fn fill(&mut self, worth: Worth, least_room: usize) {
        for id in self.forest.of_worth(worth).filter(|_| worth != Worth::Head) {
            if self.room <= least_room || !self.add_whole(id, OTHER_TREE_BYTES, &[]) {
                break;
            }
            self.add_typical(id, None, OTHER_TREE_BYTES);
        }
    }

    fn choose(&mut self, report: &Report, spots: &[Option<Spot>]) {
        let found = Vec::from_iter(
            report
                .findings
                .iter()
                .zip(spots)
                .filter_map(|(finding, spot)| Some((spot.as_ref()?, finding.typical_ns))),
        );
        // Half of the room is enough for every finding and its typical tree.
        let max_bytes = FINDING_TREE_BYTES.min(self.room / 4 / found.len().max(1));
        for (spot, _) in &found {
            let spots = found.iter().map(|(spot, _)| *spot).filter(|other| other.tree == spot.tree);
            self.add_whole(spot.tree, max_bytes, &Vec::from_iter(spots));
        }
        for (spot, typical_ns) in found {
            self.add_typical(spot.tree, typical_ns.filter(|_| spot.is_top()), max_bytes);
        }
        let percent = self.room / 100;
        for (worth, share) in SHARES {
            self.fill(worth, self.room.saturating_sub(share * percent));
        }
        for id in SHARES.iter().flat_map(|&(worth, _)| self.forest.of_worth(worth)) {
            if !self.add_first_row(id) {
                return;
            }
            if self.room > 25 * percent {
                self.add_typical(id, None, OTHER_TREE_BYTES);
            }
        }
        SHARES.iter().for_each(|&(worth, _)| self.fill(worth, 0));
    }

    fn left_out(&self) -> Vec<String> {
        let (forest, mut notes) = (self.forest, Vec::new());
        let number = |is_counted: &dyn Fn(usize, &Chosen) -> bool| {
            self.chosen.iter().filter(|&(&id, chosen)| is_counted(id, chosen)).count() as u64
        };
        let shown = number(&|id, _| forest.is_counted(id));
        let heads = number(&|_, chosen| !chosen.is_whole && chosen.tree.omitted > 0);
        let only_heads = format!("{} of those have only their first row", count(heads));
        let remedy = "`rte export --where FIELD=VALUE` makes a report of any one request";
        if shown < forest.read {
            notes.push(format!(
                "The report has {} of the {} that were read: those of the findings, the slowest, \
                 the failed and an even sample{}. A search finds only these; {remedy}",
                count(shown),
                counted(forest.read, "span tree"),
                if heads > 0 { format!(". {only_heads}") } else { String::new() }
            ));
        } else if heads > 0 {
            notes.push(format!("The report has every span tree, but {only_heads}; {remedy}"));
        }
        let unmarked = forest.of_worth(Worth::Incident).filter(|id| !self.chosen.contains_key(id));
        if let more @ 1.. = unmarked.count() as u64 + forest.incidents_dropped {
            notes.push(format!("There was no room for {}", counted(more, "kept incident")));
        }
        if let large @ 1.. = number(&|_, chosen| chosen.is_whole && chosen.tree.is_shrunk) {
            notes.push(format!(
                "In {}, the shorter calls are merged by name, and some events and polls are left out",
                counted(large, "large tree")
            ));
        }
        notes
    }
}

/// Adds the trees to `report`, and points its findings at them. Returns what was left out.
pub fn add(
    report: &mut Report,
    (reports, spots): (&Reports, &[Option<Spot>]),
    reader: &Reader,
    Room(room): Room,
) -> Vec<String> {
    let (forest, listed) = (&reports.forest, report.processes.len());
    let drawer = forest.drawer(&reports.plots.axis);
    let mut chooser = Chooser { forest, drawer, reader, listed, room, chosen: HashMap::new() };
    chooser.choose(report, spots);
    let left_out = chooser.left_out();

    let mut chosen = Vec::from_iter(chooser.chosen);
    chosen.sort_by_key(|(id, chosen)| (chosen.tree.begin_ns, *id));
    let index_of: HashMap<_, _> =
        chosen.iter().enumerate().map(|(index, (id, _))| (*id, index)).collect();
    let mut unlisted = HashMap::new();
    for (id, Chosen { mut tree, typical, .. }) in chosen {
        tree.typical =
            typical.or_else(|| forest.typical(id, None)).and_then(|id| index_of.get(&id).copied());
        if tree.process >= listed {
            tree.process = *unlisted.entry(tree.process).or_insert_with(|| {
                report.processes.push(about::process(&reader.processes()[tree.process]));
                report.processes.len() - 1
            });
        }
        report.trees.push(tree);
    }
    for (finding, spot) in report.findings.iter_mut().zip(spots) {
        finding.tree = spot.as_ref().and_then(|spot| index_of.get(&spot.tree).copied());
        if let Some((spot, index)) = spot.as_ref().zip(finding.tree) {
            (finding.row, finding.culprit_row) = report.trees[index].rows_of(spot);
        }
    }
    left_out
}
