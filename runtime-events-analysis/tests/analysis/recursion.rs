//! Totals of spans that run inside others of their name, and stacks of any depth.

use runtime_events_analysis::{Stats, analyze};

use crate::ring_file::{Ring, cursor, instances};

/// The count, time, busy time and bytes of each name, in the order of the names.
fn totals(ring: &Ring) -> Vec<(u64, u64, Option<u64>, Option<u64>)> {
    let mut rows = analyze(cursor(&[ring]), Stats::new()).unwrap().spans;
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    rows.iter().map(|row| (row.count, row.total_ns, row.busy_ns, row.allocated_bytes)).collect()
}

#[test]
fn mutual_recursion_counts_time_and_bytes_once() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).begin("b", 110).begin("a", 120).begin("b", 130);
    ring.end("b", 130, 140).allocated(1000).end("a", 120, 150).allocated(1100);
    ring.begin("a", 151).end("a", 151, 155).allocated(7);
    ring.end("b", 110, 160).allocated(1110).end("a", 100, 170).allocated(1111);
    assert_eq!(totals(&ring), [(3, 70, None, Some(1111)), (2, 50, None, Some(1110))]);
}

#[test]
fn async_recursion_counts_only_the_outermost_even_if_the_inner_ones_overlap() {
    let mut ring = Ring::new(1);
    ring.begin_async("a", 1, 100).begin_async("a", 2, 110).suspend("a", 2, 110, 115);
    ring.begin_async("a", 3, 120).suspend("a", 3, 120, 125).suspend("a", 1, 100, 130);
    ring.resume("a", 1, 300).resume("a", 2, 310);
    ring.end_async("a", 310, 315, [2, 205, 10, 2]).allocated(500);
    ring.end_async("a", 300, 330, [1, 230, 60, 2]).allocated(600);
    ring.cancel("a", 331, [3, 211, 5, 1]).allocated(50);
    assert_eq!(totals(&ring), [(3, 230, Some(60), Some(600))]);
}

#[test]
fn sync_and_async_spans_of_one_name_count_once_either_way_round() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).begin_async("a", 1, 110).end_async("a", 110, 130, [1, 20, 20, 1]);
    ring.end("a", 100, 150);
    ring.begin_async("b", 2, 200).span("b", 210, 230).end_async("b", 200, 250, [2, 50, 50, 1]);
    assert_eq!(totals(&ring), [(2, 50, Some(0), None), (2, 50, Some(50), None)]);
}

#[test]
fn recursion_whose_begins_were_lost_counts_once() {
    let mut ring = Ring::new(1);
    ring.gap(500, 4, &[]).end("a", 130, 510).allocated(10).end("a", 120, 520).allocated(11);
    ring.end_async("b", 110, 530, [2, 420, 420, 1]).allocated(20);
    ring.end_async("b", 100, 540, [1, 440, 440, 1]).allocated(21);
    assert_eq!(totals(&ring), [(2, 400, None, Some(11)), (2, 440, Some(440), Some(21))]);
}

#[derive(Clone, Copy, Default)]
struct Open {
    name: &'static str,
    begin_ns: u64,
    self_ns: u64,
    /// The time of the spans of its name that ended inside it.
    repeated_ns: u64,
}

/// Compares the engine with a plain list, on a stack that is deep enough to be kept in parts.
#[test]
fn guards_of_a_deep_stack_may_be_dropped_in_any_order() {
    let orders: [fn(usize, usize) -> usize; 4] =
        [|_, _| 0, |len, _| len - 1, |len, _| len / 2, |len, random| random % len];
    for choose in orders {
        let (mut ring, mut stack) = (Ring::new(1), Vec::<Open>::new());
        let (mut expected, mut total_ns, mut random) = (Vec::new(), 0, 1_u64);
        for time_ns in 10.. {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1);
            let [name, step, index] = [61, 50, 30].map(|shift| (random >> shift) as usize);
            stack.last_mut().into_iter().for_each(|innermost| innermost.self_ns += 1);
            if time_ns < 1000 || time_ns < 4000 && step % 2 == 0 {
                let name = ["a", "b"][name % 2];
                ring.begin(name, time_ns);
                stack.push(Open { name, begin_ns: time_ns, ..Open::default() });
                continue;
            }
            let index = choose(stack.len(), index);
            let Open { name, begin_ns, self_ns, repeated_ns } = stack.remove(index);
            ring.end(name, begin_ns, time_ns);
            let own_ns = (time_ns - begin_ns).saturating_sub(repeated_ns);
            total_ns += own_ns;
            if let Some(outer) = stack[..index].iter_mut().rfind(|outer| outer.name == name) {
                outer.repeated_ns += repeated_ns + own_ns;
            }
            expected.push((begin_ns, self_ns, stack[..index].last().map(|open| open.begin_ns)));
            if stack.is_empty() {
                break;
            }
        }
        let all = instances(&[&ring]);
        let begin_of = |id| all.iter().find(|span| span.id == id).unwrap().begin_ns;
        let found = all.iter().map(|span| (span.begin_ns, span.self_ns, span.parent.map(begin_of)));
        assert_eq!(Vec::from_iter(found), expected);
        assert!(all.iter().all(|span| !span.partial));
        assert_eq!(totals(&ring).iter().map(|row| row.1).sum::<u64>(), total_ns);
    }
}
