//! The runtime's metrics. No label comes from a user, so the number of series is fixed.

use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts};

fn registered<C: Collector + Clone + 'static>(metric: prometheus::Result<C>) -> C {
    let metric = metric.expect("metric names are valid");
    prometheus::register(Box::new(metric.clone())).expect("metric names are distinct");
    metric
}

pub(crate) struct Metrics {
    pub(crate) runs_started: IntCounter,
    pub(crate) runs_ended: IntCounterVec,
    pub(crate) runs_resumed: IntCounterVec,
    pub(crate) model_calls: IntCounterVec,
    pub(crate) threads_owned: IntGauge,
    pub(crate) proxies_attached: IntGauge,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let counters = |name: &str, help: &str, label| registered(IntCounterVec::new(Opts::new(name, help), &[label]));
    Metrics {
        runs_started: registered(IntCounter::new("cogwheel_runs_started_total", "Runs that started here")),
        runs_ended: counters("cogwheel_runs_ended_total", "Runs that ended here", "status"),
        runs_resumed: counters("cogwheel_runs_resumed_total", "Runs taken over after a crash or a hand-over", "after"),
        model_calls: counters("cogwheel_model_calls_total", "Tries at a model call", "outcome"),
        threads_owned: registered(IntGauge::new("cogwheel_threads_owned", "Threads that this runtime is working on")),
        proxies_attached: registered(IntGauge::new(
            "cogwheel_proxies_attached",
            "MCP proxies attached to this runtime",
        )),
    }
});
