//! Taking native frames, and describing the binary that they point into.

use std::hint::black_box;
use std::{env, fs, io, thread};

use runtime_events::tools::native_frames;

use crate::support::allocator::CALLS;
use crate::support::{Dump, Number, TestDir, os, program, ring_folder};

#[inline(never)]
fn take(skip: usize, out: &mut [u32]) -> usize {
    black_box(native_frames(skip, out))
}

#[test]
fn frames_start_at_the_caller_and_the_header_says_what_they_point_into() {
    let main = || {
        Number(1).emit();
        let file = ring_folder().join(format!("{}.events", std::process::id()));
        let binary = Dump::read(&file).info.binary.clone().unwrap();
        assert_eq!(binary.path, env::current_exe().unwrap());
        let mut start = [0; 4096];
        io::Read::read_exact(&mut fs::File::open(&binary.path).unwrap(), &mut start).unwrap();
        let note = [b"GNU\0", &binary.build_id[..]].concat();
        assert!(binary.build_id.len() >= 8 && start.windows(note.len()).any(|bytes| bytes == note));

        let mut frames = [0; 3];
        assert_eq!(take(0, &mut frames), 3);
        let take_starts = take as *const () as u64 - binary.load_address;
        assert!((take_starts..take_starts + 512).contains(&frames[0].into()), "{frames:?}");
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn skipping_drops_the_innermost_frames_and_frames_in_libc_are_zero() {
    let whole_stack = |skip| {
        let mut frames = [u32::MAX; 200];
        let len = take(skip, &mut frames);
        frames[..len].to_vec()
    };
    let [all, outer] = thread::spawn(move || [0, 2].map(whole_stack)).join().unwrap();
    assert_eq!(all.len() - 2, outer.len());
    assert_eq!(all[all.len() - 4..], outer[outer.len() - 4..]);
    assert!(all[0] != 0 && (all.last() == Some(&0) || cfg!(target_feature = "crt-static")));
    assert_eq!((take(0, &mut []), take(usize::MAX, &mut [0; 4])), (0, 0));
}

#[test]
fn taking_frames_allocates_nothing_and_keeps_errno_even_the_first_time() {
    fn check() {
        let error = fs::File::open("/dev/null/in").unwrap_err().raw_os_error();
        let calls = CALLS.get();
        assert_eq!(take(0, &mut [0; 2]), 2);
        assert_eq!((CALLS.get(), io::Error::last_os_error().raw_os_error()), (calls, error));
    }
    let main = || {
        check();
        os::in_fork(check);
    };
    program(&TestDir::new(), main).run();
}
