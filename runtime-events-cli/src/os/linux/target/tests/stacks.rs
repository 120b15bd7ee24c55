use super::super::Registers;
use super::*;

#[test]
fn debug_info_gives_lines_and_inlined_frames() {
    let stack = Subject::start(&program(&["-O", "-g"])).block("sleep").stack;
    assert_complete(&stack, &[]);
    let outer = stack.frames.iter().find(|frame| frame.function == "program::outer").unwrap();
    let line = include_str!("program.rs").lines().nth(outer.line.unwrap() as usize - 1);
    assert_eq!(line.unwrap().trim(), "inner(wait, argument);");
    assert!(outer.file.as_ref().unwrap().ends_with("program.rs") && !outer.is_inlined);
    let mut inlined = stack.frames.windows(2).filter(|pair| pair[0].is_inlined).peekable();
    assert!(inlined.peek().is_some() && inlined.all(|pair| pair[0].address == pair[1].address));
}

#[test]
fn a_stack_goes_through_a_signal_handler_and_the_vdso() {
    for line in ["fault", "fault elsewhere"] {
        let stack = Subject::start(&program(RELEASE)).block(line).stack;
        assert_complete(&stack, &["program::fault_in_vdso::handle", "program::fault_in_vdso"]);
        let signal = functions(&stack).iter().position(|&name| name == "(signal handler called)");
        let interrupted = &stack.frames[signal.unwrap() + 1];
        assert_eq!(
            (interrupted.module.path.as_str(), interrupted.code),
            ("[vdso]", Code::Standard)
        );
    }
}

#[test]
fn a_sample_is_unwound_after_the_process_has_ended_as_far_as_it_was_copied() {
    let mut subject = Subject::start(&program(RELEASE));
    let (tid, detail) = subject.order("fault");
    let numbers = Vec::from_iter(detail.split(' ').map(|number| number.parse().unwrap()));
    let registers = Registers { ip: numbers[0], sp: numbers[1], fp: numbers[2], lr: 0 };
    let mut buffer = vec![0; 32 << 10];
    let bytes = subject.target.threads.task(tid).memory(registers.sp, &mut buffer).unwrap();
    let binaries = &mut Binaries::default();
    let mut target = Target::open(subject.pid(), binaries).unwrap();
    drop(subject);
    target.mappings_changed();

    let whole = target.unwind(registers, bytes, false, binaries);
    assert_complete(&whole, &["program::fault_in_vdso"]);
    for length in (0..bytes.len()).step_by(8) {
        let cut = target.unwind(registers, &bytes[..length], true, binaries);
        assert!(whole.frames.starts_with(&cut.frames) && !cut.frames.is_empty());
        assert_eq!(cut.end, if cut.frames == whole.frames { whole.end } else { StackEnd::TooDeep });
    }
    assert_eq!(target.unwind(registers, &bytes[..8], false, binaries).end, StackEnd::Broken);

    // framehop takes a return address or a frame pointer of 0 for the start of the thread.
    for fp in [0, registers.fp, u64::MAX] {
        let stack = target.unwind(Registers { fp, ..registers }, &[0; 4096], false, binaries);
        assert_eq!((stack.end, stack.frames.len()), (StackEnd::Broken, 1));
    }
    let nowhere = target.unwind(Registers { ip: 8, ..registers }, bytes, false, binaries);
    assert_eq!((nowhere.end, nowhere.frames.len()), (StackEnd::Broken, 0));
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames() {
    let mut subject = Subject::start(&program(RELEASE));
    let stack = subject.block("deep 1500").stack;
    let depth = functions(&stack).iter().filter(|&&name| name == "program::recurse").count();
    assert_eq!((stack.end, depth), (StackEnd::Complete, 1501));
    let stack = subject.block("deep 5000").stack;
    assert_eq!((stack.end, stack.frames.len()), (StackEnd::TooDeep, 2048));
}

#[test]
fn the_missing_frame_pointer_is_worked_out_only_where_it_is_certain() {
    let (mut subject, folder) = (Subject::start(&program(RELEASE)), tempfile::tempdir().unwrap());
    for level in ["-O0", "-O2"] {
        let path = folder.path().join(format!("lib{level}.so"));
        library(&path, "plain", &[level, "-fno-omit-frame-pointer", "-fstack-clash-protection"]);
        let mut block = |function| subject.block(&format!("library {} {function}", path.display()));
        for function in ["large_frame", "in_switch", "aligned_frame", "stored_sp"] {
            let stack = block(function).stack;
            assert!(functions(&stack).contains(&function), "{level}: {:?}", functions(&stack));
            let calls_back = function == "stored_sp";
            assert_complete(&stack, if calls_back { &["program::block"] } else { &[] });
        }
        for function in ["variable_frame", "no_tables"] {
            let stack = block(function).stack;
            // Where the C library has frame pointers, it has saved the one that is missing.
            if function == "variable_frame" && stack.end == StackEnd::Complete {
                assert_complete(&stack, &[]);
            } else {
                assert_eq!(
                    (stack.end, functions(&stack).pop()),
                    (StackEnd::Broken, Some(function))
                );
            }
        }
    }
}

#[test]
fn a_function_that_ended_in_a_tail_call_is_found_from_its_call() {
    let stack = Subject::start(&program(RELEASE)).block("tail_call").stack;
    assert_complete(&stack, &["program::ends_in_a_jump"]);
}

/// Such calls go through the global offset table.
#[test]
fn the_target_of_a_call_into_another_crate_is_known() {
    let mut subject = Subject::start(&program(RELEASE));
    let stack = subject.block("park").stack;
    let caller = functions(&stack).iter().position(|&name| name == "program::inner").unwrap();
    let maps = subject.target.threads.task(subject.pid()).read("maps").unwrap();
    let code = maps.lines().find(|line| line.contains(" r-xp ")).unwrap().split('-').next();
    let mapping = subject.target.maps.at(u64::from_str_radix(code.unwrap(), 16).unwrap()).unwrap();
    let binary = mapping.binary.as_ref().unwrap();
    let callee = binary.callee(&mut binary.contents(), stack.frames[caller].address + 1);
    assert!(callee.unwrap().contains(&stack.frames[caller - 1].address));
}

#[test]
fn functions_that_the_compiler_merged_have_both_names() {
    let mut subject = Subject::start(&program(&["-O", "-Clink-dead-code", "-Ccodegen-units=4"]));
    for (line, function) in [("twin", "program::first_twin"), ("twin 2", "program::second_twin")] {
        let stack = subject.block(line).stack;
        let twins = functions(&stack).into_iter().find(|name| name.contains("twin")).unwrap();
        assert!(twins.contains(" or ") && twins.contains(function), "{twins}");
    }
}
