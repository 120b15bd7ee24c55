//! The future and the body that keep a request's span open.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem};

use bytes::Buf;
use http::Response;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use super::exchange::{Exchange, Progress};

pin_project! {
    /// The future of a [`ServerService`](super::ServerService) or a
    /// [`ClientService`](super::ClientService).
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct ResponseFuture<F> {
        // Dropped first, so that cancelled spans inside it end before the request's.
        #[pin]
        future: F,
        exchange: Exchange,
    }

    impl<F> PinnedDrop for ResponseFuture<F> {
        fn drop(this: Pin<&mut Self>) {
            this.project().exchange.enter_to_drop();
        }
    }
}

pin_project! {
    /// A response's body, unchanged. The request's span ends when this ends or is dropped.
    #[derive(Default)]
    pub struct ResponseBody<B> {
        // Dropped first, as above.
        #[pin]
        body: B,
        exchange: Exchange,
    }

    impl<B> PinnedDrop for ResponseBody<B> {
        fn drop(this: Pin<&mut Self>) {
            this.project().exchange.enter_to_drop();
        }
    }
}

impl<F> ResponseFuture<F> {
    pub(super) fn new((future, exchange): (F, Exchange)) -> Self {
        Self { future, exchange }
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let polled = this.exchange.poll(
            context,
            |context| this.future.poll(context),
            |span, result| match result {
                Ok(response) => span.note_head(response),
                Err(_) => span.note_error(),
            },
        );
        let wrap = |body| ResponseBody { body, exchange: mem::take(this.exchange) };
        polled.map_ok(|response| response.map(wrap))
    }
}

impl<B: Body> Body for ResponseBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let mut this = self.project();
        let polled = this.exchange.poll(
            context,
            |context| {
                let polled = this.body.as_mut().poll_frame(context);
                polled.map(|frame| (frame, this.body.is_end_stream()))
            },
            |span, (frame, is_last)| match frame {
                Some(Ok(frame)) => {
                    span.note_data(frame.data_ref().map_or(0, Buf::remaining));
                    if let Some(trailers) = frame.trailers_ref() {
                        span.note_grpc_status(trailers);
                    }
                    let has_ended = *is_last || frame.is_trailers();
                    if has_ended { Progress::Ended } else { Progress::Continues }
                }
                Some(Err(_)) => span.note_error(),
                None => Progress::Ended,
            },
        );
        polled.map(|(frame, _)| frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}

impl<B: fmt::Debug> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").field("body", &self.body).finish_non_exhaustive()
    }
}
