//! What the console shows besides conversations: a run's timeline, the replicas, and test reports.

use std::collections::VecDeque;

use cogwheel_engine::CallId;
use cogwheel_engine::stream::{Projector, PublicEvent};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Entry, Executor};
use cogwheel_proto::v1::{
    AddTestReportRequest, ListRequest, Moment, ReplicaList, ReplicaSummary, TestReport, TestReportPage, Timeline,
    TimelineRequest,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Api, cut_page, lists, page, state};
use crate::error::{Error, Result};
use crate::outbox::child_id;
use crate::stored;

const MAX_MOMENTS: usize = 5000;
const MAX_TIMELINE_BYTES: usize = 16 << 20;
const MAX_TEXT_BYTES: usize = 4096;
const MAX_REPORT_BYTES: usize = 64 << 10;
const REPORTS_KEPT: u32 = 2000;

impl Api {
    pub async fn get_timeline(&self, request: TimelineRequest) -> Result<Timeline> {
        let run = self.open_run(&self.admit_caller(request.caller)?, &request.run_id).await?;
        let (mut projector, mut moments, mut bytes) = (Projector::with_inner_events(run.id), VecDeque::new(), 0);
        let (mut next, last) = run.entries.map_or((1, 0), |entries| (entries.first, entries.last));
        while next <= last {
            let page = self.host.store.entries(run.thread, next, last).await?;
            next = page.last().map_or(u64::MAX, |entry| entry.position + 1);
            for stored in page {
                let entry = stored::entry(stored.bytes)?;
                let message = state::start_of(&entry)
                    .map(|started| ("message".into(), json!({"node": "input", "text": started.text})));
                let events =
                    projector.entry(stored.position, &entry)?.into_iter().filter(|event| event.name != "delta");
                for (name, fields) in message.into_iter().chain(events.map(|event| fields_of(event, run.id, &entry))) {
                    let moment = moment(entry.at_ms, name, fields);
                    bytes += moment.fields_json.len();
                    moments.push_back(moment);
                    while moments.len() > MAX_MOMENTS || bytes > MAX_TIMELINE_BYTES {
                        bytes -= moments.pop_front().map_or(0, |moment| moment.fields_json.len());
                    }
                }
            }
        }
        Ok(Timeline { run: Some(lists::summary(run)), moments: moments.into() })
    }

    pub async fn list_replicas(&self, request: ListRequest) -> Result<ReplicaList> {
        self.admit_caller(request.caller)?.require_admin()?;
        let items = self.host.store.replicas().await?.into_iter().map(|replica| ReplicaSummary {
            id: replica.id.0.to_string(),
            kind: replica.kind,
            version: self.proxies.version_of(replica.id).unwrap_or(replica.version),
            threads: replica.threads,
        });
        Ok(ReplicaList { items: items.collect() })
    }

    pub async fn add_test_report(&self, request: AddTestReportRequest) -> Result<()> {
        let caller = self.admit_caller(request.caller)?;
        let id = request.report_id.parse().map_err(|_| Error::invalid("A report's id is a UUID."))?;
        if request.json.len() > MAX_REPORT_BYTES {
            return Err(Error::refused(
                413,
                "body_too_large",
                "A test report has at most 64 KiB. Shorten its details.",
            ));
        }
        Ok(self.host.store.add_test_report(id, &caller.owner, request.json.into(), REPORTS_KEPT).await?)
    }

    pub async fn list_test_reports(&self, request: ListRequest) -> Result<TestReportPage> {
        let (caller, (limit, before)) = (self.admit_caller(request.caller)?, page(request.page)?);
        let mut reports = self.host.store.test_reports(&caller.owner, caller.oversees(), before, limit + 1).await?;
        let next_cursor = cut_page(&mut reports, limit, |report| report.serial.to_string());
        let items = reports.into_iter().map(|report| TestReport {
            identity: report.identity,
            at_ms: report.created_at_ms,
            json: String::from_utf8_lossy(&report.report).into(),
        });
        Ok(TestReportPage { items: items.collect(), next_cursor })
    }
}

fn fields_of(
    PublicEvent { id, name, mut data, conclusion }: PublicEvent,
    run_id: Uuid,
    entry: &Entry,
) -> (String, Value) {
    data.retain(|key, _| !matches!(key.as_str(), "event" | "run_id" | "ts"));
    data.extend(conclusion.map(|conclusion| ("response".into(), conclusion.response.into())));
    if let Some(Kind::CallOpened(call)) = entry.events.get(id.event as usize).and_then(|event| event.kind.as_ref())
        && call.target.as_ref().is_some_and(|target| target.executor() == Executor::Agent)
    {
        data.insert("child_run_id".into(), child_id(CallId { run_id, number: call.number }).to_string().into());
    }
    (name, data.into())
}

fn moment(at_ms: i64, name: String, mut fields: Value) -> Moment {
    let node = fields.as_object_mut().and_then(|fields| fields.shift_remove("node")).unwrap_or_default();
    cut_long_texts(&mut fields);
    Moment { at_ms, node: node.as_str().unwrap_or_default().into(), name, fields_json: fields.to_string() }
}

fn cut_long_texts(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES => {
            let kept = text.floor_char_boundary(MAX_TEXT_BYTES);
            *text = format!("{}… [cut: {} more bytes]", &text[..kept], text.len() - kept);
        }
        Value::Array(items) => items.iter_mut().for_each(cut_long_texts),
        Value::Object(fields) => fields.values_mut().for_each(cut_long_texts),
        _ => {}
    }
}
