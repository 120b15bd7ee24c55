use super::*;

const STRIPPED: &str = "is stripped, so its frames have addresses but no names";

#[test]
fn a_stripped_program_gives_the_same_addresses_and_says_how_to_get_names() {
    let (whole, folder) = (program(RELEASE), tempfile::tempdir().unwrap());
    let stripped = folder.path().join("stripped");
    run(Command::new("strip").arg(&whole).arg("-o").arg(&stripped));
    let addresses =
        |stack: &NativeStack| Vec::from_iter(stack.frames.iter().map(|frame| frame.address));
    let named = Subject::start(&whole).block("lock").stack;

    // Another build's symbols must not be used.
    copy(&program(DEBUG), &stripped.with_extension("debug"));
    let mut subject = Subject::start(&stripped);
    let stack = subject.block("lock").stack;
    assert_eq!((stack.end, addresses(&stack)), (StackEnd::Complete, addresses(&named)));
    assert!(stack.frames.iter().all(|frame| frame.code == Code::Standard || !frame.is_named()));
    let notes = subject.target.take_notes();
    assert!(notes.len() == 1 && notes[0].contains(&format!("stripped {STRIPPED}")), "{notes:?}");
    subject.block("sleep");
    assert_eq!(subject.target.take_notes(), [""; 0]);

    copy(&whole, &stripped.with_extension("debug"));
    assert_eq!(functions(&Subject::start(&stripped).block("lock").stack), functions(&named));
}

#[test]
fn a_program_that_was_replaced_on_disk_is_named_from_the_build_that_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server");
    copy(&program(RELEASE), &path);
    let mut subject = Subject::start(&path);
    let before = subject.block("lock");
    fs::remove_file(&path).unwrap();
    copy(&program(DEBUG), &path);
    subject.binaries = Binaries::default();
    subject.target = Target::open(subject.pid(), &mut subject.binaries).unwrap();
    assert_eq!(subject.once_blocked(before.tid).stack, before.stack);
}

#[test]
fn a_library_that_was_replaced_on_disk_is_never_named_from_the_new_file() {
    let (mut subject, folder) = (Subject::start(&program(RELEASE)), tempfile::tempdir().unwrap());
    let path = folder.path().join("plugin.so");
    library(&path, "first", &[]);
    let before = subject.block(&format!("library {} first", path.display()));
    fs::remove_file(&path).unwrap();
    library(&path, "other", &[]);

    // The file that was opened earlier still serves.
    subject.target = Target::open(subject.pid(), &mut subject.binaries).unwrap();
    assert_eq!(subject.once_blocked(before.tid).stack, before.stack);

    subject.binaries = Binaries::default();
    subject.target = Target::open(subject.pid(), &mut subject.binaries).unwrap();
    let stack = subject.once_blocked(before.tid).stack;
    // Only root can open a deleted library.
    if stack != before.stack {
        let last = stack.frames.last().unwrap();
        assert_eq!((stack.end, last.is_named()), (StackEnd::Broken, false));
        assert_eq!(Path::new(&last.module.path), path);
        assert!(
            subject.target.take_notes()[0].contains("plugin.so cannot be read, or was replaced")
        );
    }
}

#[test]
fn a_library_that_takes_the_place_of_another_has_its_own_names() {
    let (mut subject, folder) = (Subject::start(&program(RELEASE)), tempfile::tempdir().unwrap());
    let (built, path) = (folder.path().join("built.so"), folder.path().join("plugin.so"));
    let builds = [("first", "sha1"), ("other", "sha1"), ("third", "none"), ("final", "none")];
    for (name, build_id) in builds {
        library(&built, name, &[&format!("-Wl,--build-id={build_id}")]);
        // This keeps the inode, so `maps` looks the same too.
        copy(&built, &path);
        let waiter = subject.block(&format!("library {} {name} close", path.display()));
        assert_complete(&waiter.stack, &["program::block_on_pipe"]);
        let frame = waiter.stack.frames.iter().find(|frame| path == Path::new(&frame.module.path));
        assert_eq!(
            frame.map(|frame| (&*frame.function, frame.code)),
            Some((name, Code::Dependency))
        );
        fs::write(&waiter.detail, "x").unwrap();
        wait_for(|| matches!(subject.look(waiter.tid), Look::Gone).then_some(()));
    }
}

#[test]
fn two_processes_share_their_binaries() {
    let [mut first, mut second] = [(); 2].map(|()| Subject::start(&program(RELEASE)));
    let one = first.block("sleep").stack;
    second.binaries = std::mem::take(&mut first.binaries);
    second.target = Target::open(second.pid(), &mut second.binaries).unwrap();
    let other = second.block("sleep").stack;
    assert_complete(&other, &[]);
    assert!(one.frames.iter().zip(&other.frames).all(|(one, other)| Arc::ptr_eq(one, other)));
}

#[test]
fn a_statically_linked_program_is_unwound_too() {
    let flags = [RELEASE, &["-Ctarget-feature=+crt-static"]].concat();
    let waiter = Subject::start(&program(&flags)).block("lock");
    assert_complete(&waiter.stack, &[]);
    let mut frames = waiter.stack.frames.iter();
    assert_eq!(frames.find(|frame| frame.code == Code::Dependency), None);
}
