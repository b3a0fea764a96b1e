//! Compiles the messages with protox, so that no `protoc` is needed.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=cogwheel");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);

    let journal = protox::compile(["cogwheel/v1/journal.proto", "cogwheel/v1/outbox.proto"], ["."])?;
    // Unboxed, it would make every event several times as large.
    let run_started = ".cogwheel.v1.journal.Event.kind.run_started";
    prost_build::Config::new().boxed(run_started).out_dir(&out).compile_fds(journal)?;

    let files = [
        "runtime",
        "calls",
        "peers",
        "inventory",
        "oversight",
        "callbacks",
        "triggers",
        "memories",
        "accounts",
        "usage",
        "canaries",
        "past",
    ]
    .map(|name| format!("cogwheel/v1/{name}.proto"));
    let services = protox::compile(files, ["."])?;
    #[cfg(feature = "grpc")]
    tonic_prost_build::configure().codec_path("crate::codec::SmallBuffers").out_dir(&out).compile_fds(services)?;
    #[cfg(not(feature = "grpc"))]
    prost_build::Config::new().out_dir(&out).compile_fds(services)?;
    Ok(())
}
