//! An OTLP receiver, for gRPC and for HTTP, that keeps every span.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use parking_lot::Mutex;
use prost::Message;

use super::net::HttpServer;
use super::wait;

pub(crate) struct Collector {
    server: HttpServer,
    received: Received,
}

#[derive(Clone, Default)]
struct Received(Arc<Mutex<Vec<ExportTraceServiceRequest>>>);

/// Ids are in hexadecimal, as in a `traceparent`.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) service: String,
    pub(crate) name: String,
    pub(crate) trace: String,
    pub(crate) id: String,
    pub(crate) parent: String,
    pub(crate) attributes: BTreeMap<String, String>,
}

impl Span {
    pub(crate) fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }
}

#[tonic::async_trait]
impl TraceService for Received {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        self.0.lock().push(request.into_inner());
        Ok(ExportTraceServiceResponse::default().into())
    }
}

impl Collector {
    pub(crate) async fn start() -> Self {
        let received = Received::default();
        let over_http = received.clone();
        let take = move |body: Bytes| {
            over_http.0.lock().push(ExportTraceServiceRequest::decode(body).unwrap());
            std::future::ready(())
        };
        let routes = Router::new().route("/v1/traces", post(take)).route_service(
            "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
            TraceServiceServer::new(received.clone()),
        );
        Self { server: HttpServer::start(routes).await, received }
    }

    /// The settings that make a service send its spans here, without much delay.
    pub(crate) fn env(&self) -> Vec<(&'static str, String)> {
        let endpoint = format!("http://{}", self.server.address);
        vec![("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "20".into())]
    }

    /// All that has arrived, in any field.
    pub(crate) fn dump(&self) -> String {
        format!("{:?}", self.received.0.lock())
    }

    pub(crate) fn spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for batch in self.received.0.lock().iter().flat_map(|request| &request.resource_spans) {
            let resource = texts(&batch.resource.as_ref().unwrap().attributes);
            spans.extend(batch.scope_spans.iter().flat_map(|scope| &scope.spans).map(|span| Span {
                service: resource["service.name"].clone(),
                name: span.name.clone(),
                trace: hex(&span.trace_id),
                id: hex(&span.span_id),
                parent: hex(&span.parent_span_id),
                attributes: texts(&span.attributes),
            }));
        }
        spans
    }

    pub(crate) async fn find(&self, what: &str, is_it: impl Fn(&Span) -> bool) -> Span {
        wait::find(what, async || self.spans().into_iter().find(&is_it)).await
    }

    /// The span that a `traceparent` names, and its ancestors up to `root`, which is the test's own.
    pub(crate) async fn lineage(&self, traceparent: &str, root: &str) -> Vec<Span> {
        let mut lineage = vec![self.find(traceparent, |span| span.traceparent() == traceparent).await];
        while let Some(child) = lineage.last().filter(|child| !root.ends_with(&format!("-{}-01", child.parent))) {
            assert!(root.contains(&child.trace) && !child.parent.is_empty(), "not under {root}: {lineage:#?}");
            let parent = self.find(&format!("the parent of {child:?}"), |span| span.id == child.parent).await;
            lineage.push(parent);
        }
        lineage
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn texts(attributes: &[KeyValue]) -> BTreeMap<String, String> {
    let text = |attribute: &KeyValue| match attribute.value.clone().and_then(|value| value.value) {
        Some(any_value::Value::StringValue(text)) => text,
        Some(any_value::Value::IntValue(number)) => number.to_string(),
        other => format!("{other:?}"),
    };
    attributes.iter().map(|attribute| (attribute.key.clone(), text(attribute))).collect()
}
