//! What the proxy adds to `/metrics`. No label holds a name that a user chose.

use std::sync::LazyLock;
use std::time::Instant;

use cogwheel_proto::v1::CallStatus;
use prometheus::{
    HistogramVec, IntGauge, IntGaugeVec, register_histogram_vec, register_int_gauge, register_int_gauge_vec,
};

struct Metrics {
    durations: HistogramVec,
    running: IntGaugeVec,
    runtimes: IntGauge,
}

static METRICS: LazyLock<prometheus::Result<Metrics>> = LazyLock::new(|| {
    Ok(Metrics {
        durations: register_histogram_vec!(
            "cogwheel_tool_call_duration_seconds",
            "Time that tool servers took. The status `stopped` is a cancel or a time-out.",
            &["origin", "status"],
            vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0]
        )?,
        running: register_int_gauge_vec!("cogwheel_tool_calls_running", "Calls at tool servers now.", &["origin"])?,
        runtimes: register_int_gauge!("cogwheel_proxy_attached_runtimes", "Runtimes that this proxy is attached to.")?,
    })
});

pub(crate) fn attached_runtimes(count: usize) {
    if let Ok(metrics) = &*METRICS {
        metrics.runtimes.set(count.try_into().unwrap_or(i64::MAX));
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Agent,
    Client,
}

/// Measures one call. It records when it is dropped, because that is also how a call is stopped.
pub(crate) struct CallMeter {
    origin: &'static str,
    status: &'static str,
    began: Instant,
}

impl CallMeter {
    pub(crate) fn start(origin: Origin) -> Self {
        let origin = match origin {
            Origin::Agent => "agent",
            Origin::Client => "client",
        };
        if let Ok(metrics) = &*METRICS {
            metrics.running.with_label_values(&[origin]).inc();
        }
        Self { origin, status: "stopped", began: Instant::now() }
    }

    pub(crate) fn finish(mut self, status: CallStatus) {
        self.status = match status {
            CallStatus::Ok => "ok",
            CallStatus::Error | CallStatus::Denied => "error",
            CallStatus::Unknown => "unknown",
            CallStatus::Cancelled => "stopped",
        };
    }
}

impl Drop for CallMeter {
    fn drop(&mut self) {
        if let Ok(metrics) = &*METRICS {
            metrics.running.with_label_values(&[self.origin]).dec();
            let seconds = self.began.elapsed().as_secs_f64();
            metrics.durations.with_label_values(&[self.origin, self.status]).observe(seconds);
        }
    }
}
