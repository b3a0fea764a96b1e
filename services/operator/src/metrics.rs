//! What the operator adds to `/metrics`. No label holds a name that a user chose.

use std::sync::LazyLock;
use std::time::Duration;

use cogwheel_resources::Kind;
use prometheus::{
    Histogram, IntCounterVec, IntGauge, IntGaugeVec, register_histogram, register_int_counter_vec, register_int_gauge,
    register_int_gauge_vec,
};

use crate::status::Readiness;

struct Metrics {
    leader: IntGauge,
    resources: IntGaugeVec,
    failures: IntCounterVec,
    passes: Histogram,
}

static METRICS: LazyLock<prometheus::Result<Metrics>> = LazyLock::new(|| {
    Ok(Metrics {
        leader: register_int_gauge!("cogwheel_operator_leader", "1 while this replica holds the Lease.")?,
        resources: register_int_gauge_vec!(
            "cogwheel_operator_resources",
            "Custom resources, by the status of their Ready condition. Only the leader counts them.",
            &["kind", "ready"]
        )?,
        failures: register_int_counter_vec!(
            "cogwheel_operator_failures_total",
            "Requests to Kubernetes or the runtime that failed.",
            &["step"]
        )?,
        passes: register_histogram!(
            "cogwheel_operator_pass_duration_seconds",
            "Time to compare every resource with the runtime, and act on the differences.",
            vec![0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0]
        )?,
    })
});

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Lease,
    Watch,
    Workload,
    Runtime,
    Status,
}

/// So that a replica that never leads reports that too.
pub(crate) fn register() {
    LazyLock::force(&METRICS);
}

pub(crate) fn failed(step: Step) {
    let step = match step {
        Step::Lease => "lease",
        Step::Watch => "watch",
        Step::Workload => "workload",
        Step::Runtime => "runtime",
        Step::Status => "status",
    };
    if let Ok(metrics) = &*METRICS {
        metrics.failures.with_label_values(&[step]).inc();
    }
}

pub(crate) fn passed(duration: Duration, resources: &[(Kind, Readiness)]) {
    let Ok(metrics) = &*METRICS else { return };
    metrics.passes.observe(duration.as_secs_f64());
    for kind in Kind::ALL {
        for readiness in [Readiness::True, Readiness::False, Readiness::Unknown] {
            let count = resources.iter().filter(|resource| **resource == (kind, readiness)).count();
            let gauge = metrics.resources.with_label_values(&[kind.as_str(), readiness.as_str()]);
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }
}

/// Marks this replica as the leader until it is dropped.
pub(crate) struct Leading(());

impl Leading {
    pub(crate) fn begin() -> Self {
        if let Ok(metrics) = &*METRICS {
            metrics.leader.set(1);
        }
        Self(())
    }
}

impl Drop for Leading {
    fn drop(&mut self) {
        if let Ok(metrics) = &*METRICS {
            metrics.leader.set(0);
            metrics.resources.reset();
        }
    }
}
