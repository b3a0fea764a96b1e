//! Reads the `OTEL_*` settings and sends spans. The SDK itself reads those for sampling, batching and headers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, SpanData, SpanExporter};
use tokio::runtime::Handle;
use tonic::transport::{Certificate, ClientTlsConfig};

use super::{TRACING, Tracing, names};
use crate::StartError;
use crate::outbound::causes;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
const DEFAULT_EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// Spans with content are large, and a collector takes 4 MiB at once by default.
const BATCH_WITH_CONTENT: usize = 64;

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

#[derive(Debug, PartialEq)]
struct Settings {
    protocol: Protocol,
    is_plaintext: bool,
    ca_file: Option<String>,
    timeout: Duration,
    captures_content: bool,
}

impl Settings {
    /// `None` if traces are not wanted.
    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, StartError> {
        let is = |name, values: &[&str]| variable(name).is_some_and(|value| values.contains(&&*value.to_lowercase()));
        let otlp = |name: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_off = is("OTEL_SDK_DISABLED", &["true"]) || is("OTEL_TRACES_EXPORTER", &["none"]);
        let Some(endpoint) = otlp("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        if !endpoint.starts_with("http://") && !endpoint.starts_with("https://") {
            return Err(StartError("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://collector:4318".into()));
        }
        let protocol = match otlp("PROTOCOL").map(|protocol| protocol.to_lowercase()).as_deref() {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("grpc") => Protocol::Grpc,
            Some(other) => {
                return Err(StartError(format!(
                    "OTEL_EXPORTER_OTLP_PROTOCOL is {other:?}. Use grpc or http/protobuf."
                )));
            }
        };
        let milliseconds = otlp("TIMEOUT").and_then(|timeout| timeout.parse().ok()).filter(|timeout| *timeout > 0);
        Ok(Some(Self {
            protocol,
            is_plaintext: endpoint.starts_with("http://"),
            ca_file: otlp("CERTIFICATE"),
            timeout: milliseconds.map_or(DEFAULT_EXPORT_TIMEOUT, Duration::from_millis),
            captures_content: is(
                "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
                &["true", "span_only", "span_and_event"],
            ),
        }))
    }

    fn exporter(&self) -> Result<opentelemetry_otlp::SpanExporter, Box<dyn std::error::Error>> {
        let read = |path: &String| std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"));
        let ca = self.ca_file.as_ref().map(read).transpose()?;
        let builder = opentelemetry_otlp::SpanExporter::builder();
        if self.protocol == Protocol::Grpc {
            let builder = builder.with_tonic().with_protocol(self.protocol);
            let builder = match ca {
                _ if self.is_plaintext => builder,
                Some(ca) => builder.with_tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca))),
                None => builder.with_tls_config(ClientTlsConfig::new().with_native_roots()),
            };
            return Ok(builder.build()?);
        }
        let client = reqwest::Client::builder().timeout(self.timeout);
        let client = match ca {
            _ if self.is_plaintext => client.tls_certs_only([]),
            Some(ca) => client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&ca)?),
            None => client,
        };
        Ok(builder.with_http().with_protocol(self.protocol).with_http_client(client.build()?).build()?)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Starts tracing if an OTLP endpoint is set. `service` is the name unless the environment gives another.
///
/// Call it within the async runtime, and call [`flush`] before that ends.
pub fn start(service: &str) -> Result<(), StartError> {
    let Some(settings) = Settings::read(variable)? else { return Ok(()) };
    let otlp = settings.exporter().map_err(|error| {
        StartError(format!("cannot send traces: {}. Check the OTEL_EXPORTER_OTLP_* settings.", causes(&*error)))
    })?;
    let exporter = Exporter { otlp: Arc::new(otlp), runtime: Handle::current(), is_failing: AtomicBool::new(false) };
    let mut batches = BatchConfigBuilder::default();
    if settings.captures_content && variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").is_none() {
        batches = batches.with_max_export_batch_size(BATCH_WITH_CONTENT);
    }
    let provider = SdkTracerProvider::builder()
        .with_span_processor(BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build())
        .with_resource(resource(service))
        .build();
    let tracer = PROVIDER.get_or_init(|| provider).tracer("cogwheel");
    TRACING.get_or_init(|| Tracing { tracer, captures_content: settings.captures_content });
    tracing::info!(content = settings.captures_content, "sending traces");
    Ok(())
}

/// Sends the spans that are still queued, and ends tracing. A collector that is down delays an exit only briefly.
pub async fn flush() {
    if let Some(provider) = PROVIDER.get() {
        _ = tokio::task::spawn_blocking(|| provider.shutdown_with_timeout(FLUSH_TIMEOUT)).await;
    }
}

/// Later attributes replace earlier ones.
fn resource(service: &str) -> Resource {
    let resource = Resource::builder_empty()
        .with_service_name(service.to_owned())
        .with_attribute(KeyValue::new(names::SERVICE_VERSION, env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()));
    match variable("OTEL_SERVICE_NAME") {
        Some(name) => resource.with_service_name(name).build(),
        None => resource.build(),
    }
}

/// The SDK batches on a thread of its own, where the OTLP clients would find no async runtime.
#[derive(Debug)]
struct Exporter {
    otlp: Arc<opentelemetry_otlp::SpanExporter>,
    runtime: Handle,
    is_failing: AtomicBool,
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let otlp = Arc::clone(&self.otlp);
        let sending = self.runtime.spawn(async move { otlp.export(batch).await });
        let outcome = sending.await.unwrap_or(Err(OTelSdkError::AlreadyShutdown));
        match (&outcome, self.is_failing.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::warn!(%error, "cannot send traces; they are dropped until that works"),
            (Ok(()), true) => tracing::info!("sending traces again"),
            _ => {}
        }
        outcome
    }

    /// The SDK calls this before any export.
    fn set_resource(&mut self, resource: &Resource) {
        if let Some(otlp) = Arc::get_mut(&mut self.otlp) {
            otlp.set_resource(resource);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318");

    fn read(set: &[(&str, &str)]) -> Result<Option<Settings>, StartError> {
        Settings::read(|name| set.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn tracing_needs_an_endpoint_and_can_be_switched_off() {
        assert_eq!(read(&[("OTEL_SERVICE_NAME", "shop")]), Ok(None));
        assert_eq!(read(&[ENDPOINT, ("OTEL_SDK_DISABLED", "True")]), Ok(None));
        assert_eq!(read(&[ENDPOINT, ("OTEL_TRACES_EXPORTER", "none")]), Ok(None));
        let settings = read(&[ENDPOINT, ("OTEL_SDK_DISABLED", "false")]).unwrap().unwrap();
        assert_eq!((settings.protocol, settings.captures_content), (Protocol::HttpBinary, false));
    }

    #[test]
    fn a_setting_for_traces_wins_and_a_wrong_one_is_explained() {
        let json = ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        let settings = read(&[ENDPOINT, json, ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc")]);
        assert_eq!(settings.unwrap().unwrap().protocol, Protocol::Grpc);
        assert!(read(&[ENDPOINT, json]).unwrap_err().0.contains("Use grpc or http/protobuf"));
        assert!(read(&[(ENDPOINT.0, "collector:4318")]).unwrap_err().0.contains("must be a URL"));
    }
}
