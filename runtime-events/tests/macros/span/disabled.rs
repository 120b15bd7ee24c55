//! Disabled probes. Switches are process-wide, so each test uses its own event name.

use std::pin::pin;

use runtime_events::tools::Control;
use runtime_events::{event, scope, span, spanned};

use crate::support::{block_on, pause, poll_once, trace};

fn set_enabled(name: &str, enabled: bool) {
    let mut control = Control::open(&runtime_events::path().unwrap()).unwrap();
    assert!(control.set_enabled(name, enabled).unwrap());
}

#[test]
fn fields_are_not_evaluated() {
    #[event("off.fields")]
    struct SameName;
    #[span("off.fields", fields(count = count()))]
    fn sync(count: &dyn Fn() -> u8) {}
    #[span("off.fields", fields(count = count()))]
    async fn asynchronous(count: &dyn Fn() -> u8) {
        pause().await;
    }
    let evaluations = std::cell::Cell::new(0);
    let count = || evaluations.replace(evaluations.get() + 1);
    let run = || {
        sync(&count);
        block_on(asynchronous(&count));
        drop(scope!("off.fields", fields(count = count())));
        block_on(spanned!("off.fields", fields(count = count()), pause()));
        SameName.emit();
    };
    assert_eq!((trace(run).len(), evaluations.take()), (2 + 4 + 2 + 4 + 1, 4));

    set_enabled("off.fields", false);
    assert!(!SameName::enabled());
    assert_eq!((trace(run).len(), evaluations.take()), (0, 0));
}

#[test]
fn a_future_checks_whether_it_is_enabled_only_at_the_first_poll() {
    #[span("off.future")]
    async fn plain() {
        pause().await;
    }
    #[span("off.future", fields(one = 1))]
    async fn with_fields() {
        pause().await;
    }
    let both = || async {
        let (mut first, mut second) = (pin!(plain()), pin!(with_fields()));
        assert!(poll_once(first.as_mut()).is_pending() && poll_once(second.as_mut()).is_pending());
        pause().await;
        first.await;
        second.await;
    };
    for (is_on_at_first, records) in [(true, 8), (false, 0)] {
        let lines = trace(|| {
            let mut future = pin!(both());
            assert!(poll_once(future.as_mut()).is_pending());
            set_enabled("off.future", !is_on_at_first);
            block_on(future);
        });
        assert_eq!(lines.len(), records);
    }
}
