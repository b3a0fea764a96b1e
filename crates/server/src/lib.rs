//! What every server shares: drain, health, authentication, telemetry and the way to the runtimes.
