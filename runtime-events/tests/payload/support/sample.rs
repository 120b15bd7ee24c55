//! A type that contains every shape of payload, and a strategy for random values of it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use runtime_events::EventPayload;
use serde::Serialize;

#[derive(EventPayload, Serialize, Clone, Debug, PartialEq)]
pub struct Nothing;

#[derive(EventPayload, Serialize, Clone, Debug, PartialEq)]
pub struct Wrapper<T>(pub T);

#[derive(EventPayload, Serialize, Clone, Debug, PartialEq)]
pub enum Tree {
    Leaf,
    Text(String),
    Pair(Box<Tree>, Option<Box<Tree>>),
    Many { children: Vec<Tree> },
}

#[derive(EventPayload, Serialize, Clone, Debug, PartialEq)]
pub struct Sample {
    unsigned: (u8, u16, u32, u64, u128, usize),
    signed: (i8, i16, i32, i64, i128, isize),
    floats: (f32, f64),
    small: (bool, char, (), Option<Option<u8>>),
    result: Result<Wrapper<i8>, String>,
    bytes: (Vec<u8>, [u8; 3], [i16; 2]),
    zero_sized: (Vec<Nothing>, [(); 2]),
    keyed: (BTreeMap<String, u8>, BTreeMap<i64, bool>, BTreeMap<bool, ()>),
    set: BTreeSet<char>,
    time: (Duration, SystemTime),
    locations: (PathBuf, IpAddr, SocketAddr),
    tree: Tree,
}

fn text() -> impl Strategy<Value = String> + Clone {
    vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn tree() -> impl Strategy<Value = Tree> {
    prop_oneof![Just(Tree::Leaf), text().prop_map(Tree::Text)].prop_recursive(3, 12, 3, |tree| {
        let boxed = tree.clone().prop_map(Box::new);
        prop_oneof![
            (boxed.clone(), proptest::option::of(boxed)).prop_map(|(a, b)| Tree::Pair(a, b)),
            vec(tree, 0..3).prop_map(|children| Tree::Many { children }),
        ]
    })
}

prop_compose! {
    pub fn sample()(
        unsigned in any::<(u8, u16, u32, u64, u128, usize)>(),
        signed in any::<(i8, i16, i32, i64, i128, isize)>(),
        floats in any::<(f32, f64)>(),
        (flag, character, nested) in any::<(bool, char, Option<Option<u8>>)>(),
        result in proptest::result::maybe_ok(any::<i8>().prop_map(Wrapper), text()),
        bytes in any::<(Vec<u8>, [u8; 3], [i16; 2])>(),
        nothings in 0..5usize,
        keyed in (
            btree_map(text(), any::<u8>(), 0..3),
            btree_map(any::<i64>(), any::<bool>(), 0..3),
            btree_map(any::<bool>(), Just(()), 0..2),
        ),
        set in btree_set(any::<char>(), 0..3),
        (duration, since_epoch) in (any::<Duration>(), any::<u64>()),
        locations in (text().prop_map(PathBuf::from), any::<IpAddr>(), any::<SocketAddr>()),
        tree in tree(),
    ) -> Sample {
        Sample {
            unsigned, signed, floats, bytes, keyed, set, result, locations, tree,
            small: (flag, character, (), nested),
            zero_sized: (vec![Nothing; nothings], [(); 2]),
            time: (duration, SystemTime::UNIX_EPOCH + Duration::from_nanos(since_epoch)),
        }
    }
}
