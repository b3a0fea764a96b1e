//! The public API: its JSON, and a [`Gateway`] that carries it out on the runtimes.
//!
//! HTTP routes and MCP tools are thin layers over the gateway, so they check and answer alike.

mod attachments;
mod body;
mod events_url;
mod file_name;
mod gateway;
mod history;
pub mod invisible;
pub mod limits;
mod lists;
mod markdown;
mod oversight;
mod requests;
mod resources;
mod runs;
mod threads;
mod wire;

pub use attachments::{Attachment, AttachmentSummary, BINARY_TYPES, binary_type, decode_base64};
pub use body::parse_body;
pub use cogwheel_proto::v1::Caller;
pub use cogwheel_server::Problem;
pub use events_url::RunPass;
pub use file_name::safe_file_name;
pub use gateway::{EventStream, Gateway};
pub use history::{ImportRequest, PastMessage, Preamble};
pub use lists::{AgentSummary, Page, RunSummary, ThreadSummary};
pub use markdown::table_as_markdown;
pub use oversight::{Approval, Moment, ReplicaSummary, TestEvent, TestReport, TestStatus, Timeline};
pub use requests::{
    CheckRequest, Decision, DecisionRequest, GraphRequest, ListRequest, ListRunsRequest, ResultRequest, SendRequest,
    StateRequest, ThreadRequest, TraceRequest, WhenBusy,
};
pub use resources::{AppliedResource, ApplyReply, ApplyRequest, Change, ResourceFilter, ResourceList, ResourceView};
pub use runs::{
    CallProblem, CheckReply, Event, PendingCall, ProblemStatus, Progress, RunError, RunEvent, RunResult, RunStatus,
    Trace, Usage,
};
pub use threads::{Edge, Graph, Memorizer, Message, Node, ThreadState};

/// A JSON object whose fields this crate passes on without knowing them.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;
