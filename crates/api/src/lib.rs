//! The public API's JSON, and its translation to the runtime's gRPC.
