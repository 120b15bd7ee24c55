//! gRPC through tonic's server and channel.

use std::pin::Pin;

use runtime_events::sources::tower::{client, server};
use tonic::codegen::tokio_stream::{self, Stream};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Request, Response, Status};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use tower::Layer;

use crate::support::{TRACE_ID, TRACEPARENT, ended, in_request, listen};

const CHECK: &str = "/grpc.health.v1.Health/Check";
const WATCH: &str = "/grpc.health.v1.Health/Watch";

/// Answers with the code that the request names.
struct Scripted;

fn answer(request: Request<HealthCheckRequest>) -> Result<HealthCheckResponse, Status> {
    match Code::from_i32(request.into_inner().service.parse().unwrap()) {
        Code::Ok => Ok(HealthCheckResponse::default()),
        code => Err(Status::new(code, "as asked")),
    }
}

#[tonic::async_trait]
impl Health for Scripted {
    type WatchStream = Pin<Box<dyn Stream<Item = Result<HealthCheckResponse, Status>> + Send>>;

    /// An error is a response with only headers.
    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        answer(request).map(Response::new)
    }

    /// An error is in the trailers, after a message.
    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let messages = [Ok(HealthCheckResponse::default()), answer(request)];
        Ok(Response::new(Box::pin(tokio_stream::iter(messages))))
    }
}

#[tokio::test]
async fn the_grpc_status_decides_failure_and_the_trace_crosses_the_channel() {
    let (listener, address) = listen().await;
    let router = Server::builder().layer(server()).add_service(HealthServer::new(Scripted));
    tokio::spawn(router.serve_with_incoming(TcpIncoming::from(listener)));
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    let mut health = HealthClient::new(client().layer(endpoint.connect().await.unwrap()));

    for (code, expected) in [
        (Code::Ok, ["done", "done"]),
        (Code::NotFound, ["done", "failed"]),
        (Code::Internal, ["failed", "failed"]),
        (Code::Unavailable, ["failed", "failed"]),
    ] {
        let message = || HealthCheckRequest { service: (code as i32).to_string() };
        let calls = async {
            let checked = health.check(message()).await.err();
            let mut stream = health.watch(message()).await.unwrap().into_inner();
            let watched = loop {
                match stream.message().await {
                    Ok(Some(_)) => {}
                    end => break end.err(),
                }
            };
            [checked, watched].map(|error| error.map_or(Code::Ok, |status| status.code()))
        };
        assert_eq!(in_request("/grpc", &[("traceparent", TRACEPARENT)], calls).await, [code; 2]);
        for path in [CHECK, WATCH] {
            let spans = [ended("http.request", path).await, ended("http.client", path).await];
            assert_eq!(spans.each_ref().map(|span| span.outcome.unwrap()), expected, "{spans:#?}");
            assert_eq!(spans[0].text("parent_id"), spans[1].text("span_id"));
            for span in spans {
                assert_eq!(span.text("trace_id"), TRACE_ID);
                assert_eq!(span.number("status"), Some(200));
                assert_eq!(span.number("grpc_status"), Some(code as u64));
            }
        }
    }
}
