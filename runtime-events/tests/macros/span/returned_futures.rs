//! Functions that return a future without being `async`.

use std::future::ready;
use std::pin::Pin;

use async_trait::async_trait;
use runtime_events::span;

use crate::support::{block_on, in_span, pause, require_send, trace};

type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Job = BoxFuture<'static, u8>;

async fn slowly(value: u8) -> u8 {
    pause().await;
    value
}

#[track_caller]
fn assert_timed<F: Future<Output = u8> + Send>(make: impl FnOnce() -> F) {
    let mut future = None;
    assert_eq!(trace(|| future = Some(require_send(make()))), [""; 0]);
    let lines = trace(|| assert_eq!(block_on(future.unwrap()), 7));
    assert_eq!(lines, ["begin s", "suspend s", "resume s", "end s"]);
}

#[test]
fn impl_future() {
    #[span("s")]
    fn block(text: &str) -> impl Future<Output = u8> + Send + use<> {
        let value = text.parse().unwrap();
        async move { slowly(value).await }
    }
    #[span("s")]
    fn call(early: bool) -> impl Future<Output = u8> {
        if early {
            return slowly(7);
        }
        slowly(0)
    }
    assert_timed(|| block(&String::from("7")));
    assert_timed(|| call(true));
}

#[test]
fn boxed_futures() {
    #[span("s")]
    fn pinned(value: &u8) -> Pin<Box<dyn Future<Output = u8> + Send + '_>> {
        Box::pin(async { slowly(*value).await })
    }
    #[span("s")]
    fn either(early: bool) -> BoxFuture<'static, u8> {
        if early {
            return Box::pin(slowly(7));
        }
        Box::pin(async { 0 })
    }
    #[span("s", future)]
    fn aliased() -> Job {
        Box::pin(slowly(7))
    }
    trait Boxed: Future<Output = u8> + Send + Sized + 'static {
        fn boxed(self) -> Job {
            Box::pin(self)
        }
    }
    impl<F: Future<Output = u8> + Send + 'static> Boxed for F {}
    #[span("s")]
    fn by_method() -> BoxFuture<'static, u8> {
        async move { slowly(7).await }.boxed()
    }
    assert_timed(|| pinned(&7));
    assert_timed(|| either(true));
    assert_timed(aliased);
    assert_timed(by_method);
}

#[test]
fn a_future_with_further_trait_bounds_is_not_wrapped() {
    #[span("s")]
    fn cloneable() -> impl Future<Output = u8> + Clone {
        ready(7)
    }
    assert_eq!(block_on(in_span("s", cloneable).clone()), 7);
}

#[test]
fn fields_are_read_at_the_call() {
    #[span("s", fields(text))]
    fn length(text: &str) -> impl Future<Output = usize> + use<> {
        let length = text.len();
        async move { length }
    }
    let lines = trace(|| {
        let future = length(&String::from("abc"));
        assert_eq!(block_on(future), 3);
    });
    assert_eq!(lines, [r#"begin s {"text":"abc"}"#, "end s"]);
}

#[test]
fn fields_may_name_the_parts_of_a_pattern() {
    #[span("s", fields(left))]
    fn opaque((left, right): (u8, u8)) -> impl Future<Output = u8> {
        ready(left + right)
    }
    #[span("s", fields(left))]
    fn boxed((left, right): (u8, u8)) -> BoxFuture<'static, u8> {
        Box::pin(ready(left + right))
    }
    #[span("s", fields(left), err)]
    fn fallible((left, right): (u8, u8)) -> Result<u8, ()> {
        Ok(left + right)
    }
    #[span("s", fields(left))]
    #[track_caller]
    fn tracked((left, right): (u8, u8)) -> impl Future<Output = u8> {
        ready(left + right)
    }
    let expected = [r#"begin s {"left":1}"#, "end s"];
    assert_eq!(trace(|| assert_eq!(block_on(opaque((1, 2))), 3)), expected);
    assert_eq!(trace(|| assert_eq!(block_on(boxed((1, 2))), 3)), expected);
    assert_eq!(trace(|| assert_eq!(fallible((1, 2)), Ok(3))), expected);
    assert_eq!(trace(|| assert_eq!(block_on(tracked((1, 2))), 3)), expected);
}

#[async_trait]
trait Store: Sync {
    async fn get(&self, key: u8) -> Result<u8, ()>;

    #[span("s")]
    async fn seven(&self) -> u8 {
        slowly(7).await
    }
}

struct Memory(u8);

#[async_trait]
impl Store for Memory {
    #[span(fields(key, self.0), err)]
    async fn get(&self, key: u8) -> Result<u8, ()> {
        slowly(key).await.checked_add(self.0).ok_or(())
    }
}

#[test]
fn async_trait_methods() {
    let store: &dyn Store = &Memory(1);
    assert_timed(|| store.seven());
    let begin = r#"begin Memory::get {"key":255,"self.0":1}"#;
    assert_eq!(
        trace(|| assert_eq!(block_on(store.get(255)), Err(()))),
        [begin, "suspend Memory::get", "resume Memory::get", "end Memory::get failed"]
    );
}
