//! Durations by bucket, and amounts by column of time.

/// At least as many as there are columns. A column's place is its number modulo this.
const PLACES: usize = 256;

/// The two parts of the time axis.
pub const EARLIER: usize = 0;
pub const LATEST: usize = 1;

/// A part of the axis, and a column's number in it, which is negative before the origin.
pub type Column = (usize, i64);

/// Takes the cells of one part into wider columns, of the same part or the other.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: usize,
    pub to: usize,
    /// The first column before the move.
    pub first: i64,
    pub doublings: u32,
}

/// Four buckets for each doubling.
#[inline]
fn bucket(ns: u64) -> usize {
    match ns {
        ..4 => ns as usize,
        _ => 4 * (ns.ilog2() as usize - 1) + (ns >> (ns.ilog2() - 2)) as usize % 4,
    }
}

fn edge_ns(bucket: usize) -> u64 {
    match bucket {
        ..4 => bucket as u64,
        _ => (4 + bucket as u64 % 4).saturating_mul(1 << (bucket / 4 - 1)),
    }
}

/// The edges of all buckets up to that of `longest_ns`, and the end of that one.
pub fn bucket_edges_ns(longest_ns: u64) -> Vec<u64> {
    (0..=bucket(longest_ns) + 1).map(edge_ns).collect()
}

pub trait Cell: Copy + Default + PartialEq {
    fn merge(&mut self, other: Self);
}

impl Cell for u32 {
    #[inline]
    fn merge(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

/// The values of a counter in one column.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Point {
    pub count: u64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Cell for Point {
    #[inline]
    fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
            return;
        }
        self.count += other.count;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        // Unlike a sum, this cannot overflow.
        let share = other.count as f64 / self.count as f64;
        self.mean = (self.mean * (1.0 - share) + other.mean * share).clamp(self.min, self.max);
    }
}

/// The cells of each part of the axis.
#[derive(Default)]
pub struct Series<T>([Option<Box<[T; PLACES]>>; 2]);

impl<T: Cell> Series<T> {
    #[inline]
    pub fn add(&mut self, (part, column): Column, cell: T) {
        let cells = self.0[part].get_or_insert_with(|| Box::new([T::default(); PLACES]));
        cells[column as usize % PLACES].merge(cell);
    }

    /// The cells that are in use, numbered as `Axis::numbering` says.
    pub fn cells(&self, numbering: [(i64, usize); 2]) -> impl Iterator<Item = (usize, T)> {
        self.0.iter().zip(numbering).flat_map(|(part, (first, number))| {
            let cells = part.iter().flat_map(move |cells| in_use(cells, first));
            cells.map(move |(index, cell)| (number + index, cell))
        })
    }

    pub fn apply(&mut self, Move { from, to, first, doublings }: Move) {
        let Some(cells) = self.0[from].take() else { return };
        for (index, cell) in in_use(&cells, first) {
            self.add((to, (first + index as i64) >> doublings), cell);
        }
    }
}

/// Each cell with its distance from the `first` column.
fn in_use<T: Cell>(cells: &[T; PLACES], first: i64) -> impl Iterator<Item = (usize, T)> {
    let place = move |index| (first as usize).wrapping_add(index) % PLACES;
    let all = (0..PLACES).map(move |index| (index, cells[place(index)]));
    all.filter(|(_, cell)| *cell != T::default())
}

/// The durations of a span's instances, in all and over time.
#[derive(Default)]
pub struct Heat {
    pub count: u64,
    /// By bucket.
    buckets: Vec<(u64, Option<Series<u32>>)>,
    lacks_series: bool,
}

impl Heat {
    /// `room` is how many more series may be made.
    #[inline]
    pub fn add(&mut self, column: Column, ns: u64, room: &mut usize) {
        let bucket = bucket(ns);
        if bucket >= self.buckets.len() {
            self.buckets.resize_with(bucket + 1, Default::default);
        }
        let (count, series) = &mut self.buckets[bucket];
        (self.count, *count) = (self.count + 1, *count + 1);
        match series {
            Some(series) => series.add(column, 1),
            None if self.lacks_series => {}
            None if *room > 0 => {
                *room -= 1;
                series.insert(Series::default()).add(column, 1);
            }
            // A map with a hole would mislead, so all of it goes.
            None => {
                *room += self.buckets.iter_mut().filter_map(|(_, series)| series.take()).count();
                self.lacks_series = true;
            }
        }
    }

    pub fn apply(&mut self, change: Move) {
        let all = self.buckets.iter_mut().flat_map(|(_, series)| series);
        all.for_each(|series| series.apply(change));
    }

    /// Pairs of a bucket and a count.
    pub fn distribution(&self) -> Vec<u64> {
        let used = (0..).zip(&self.buckets).filter(|(_, (count, _))| *count > 0);
        used.flat_map(|(bucket, (count, _))| [bucket, *count]).collect()
    }

    /// Triples of a column, a bucket and a count.
    pub fn cells(&self, numbering: [(i64, usize); 2]) -> Option<Vec<u64>> {
        let cells = (0..).zip(&self.buckets).flat_map(|(bucket, (_, series))| {
            let cells = series.iter().flat_map(move |series| series.cells(numbering));
            cells.flat_map(move |(column, count)| [column as u64, bucket, count.into()])
        });
        (!self.lacks_series).then(|| cells.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_between_the_edges_of_its_bucket() {
        for ns in (0..70).chain([999_999, 1 << 40, u64::MAX - 1]) {
            assert!((edge_ns(bucket(ns))..edge_ns(bucket(ns) + 1)).contains(&ns), "{ns}");
        }
    }

    #[test]
    fn wider_columns_keep_every_count_on_both_sides_of_the_origin() {
        let mut series = Series::<u32>::default();
        [-3, -2, -1, 0, 1, 236].into_iter().for_each(|column| series.add((LATEST, column), 1));
        series.apply(Move { from: LATEST, to: EARLIER, first: -3, doublings: 1 });
        series.add((LATEST, 1000), 7);
        let cells = Vec::from_iter(series.cells([(-2, 0), (999, 121)]));
        assert_eq!(cells, [(0, 1), (1, 2), (2, 2), (120, 1), (122, 7)]);
    }

    #[test]
    fn the_mean_of_the_largest_values_is_finite() {
        let point = |value| Point { count: 1, min: value, mean: value, max: value };
        let mut all = point(f64::MAX);
        [f64::MAX, f64::MAX, f64::MIN].into_iter().for_each(|value| all.merge(point(value)));
        assert!((all.mean / f64::MAX - 0.5).abs() < 1e-9);
    }
}
