//! Gives a replay the replies of live models, and sets it beside its recording.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_api::RunResult;
use cogwheel_api::past::{PastCall, ReplayReport, ReplaySide, ReplayVerdict};
use cogwheel_api::stream::Conclusion;
use cogwheel_api::text::excerpt;
use cogwheel_engine::ModelCall;
use cogwheel_engine::past::{MadeCall, Next, Replay, Replayed};
use cogwheel_engine::toolbox::Toolbox;
use cogwheel_proto::v1::{PastReply, Problem, ReplayRequest};
use cogwheel_server::heavy;
use cogwheel_store::RunRecord;
use futures::stream::BoxStream;
use prost::Message;
use tokio::time::Instant;

use super::super::Api;
use super::asking::Asker;
use super::past_call;
use crate::catalogue::servers_of;
use crate::error::{Error, Result};
use crate::owner::held_by;

const MAX_LISTED_CALLS: usize = 200;
const MAX_MESSAGE_BYTES: usize = 16 << 10;

impl Api {
    pub async fn replay(&self, request: ReplayRequest) -> Result<BoxStream<'static, Result<PastReply>>> {
        let (run, admin) = self.open_past_run(request.caller, &request.run_id).await?;
        let (owner, mut reader) = (&run.key.owner, self.threads.reader(&run.key));
        let agent = Arc::unwrap_or_clone(self.catalogue.agent(&owner.namespace, &request.agent).await?);
        let judge = match &request.judge {
            Some(name) => Some(self.model_named(&run, name).await?),
            None => None,
        };
        self.catalogue.await_listings(&owner.namespace, &servers_of(&agent)).await;
        let toolbox = Arc::new(self.catalogue.toolbox_of(owner, Some(&agent)).await?);
        let started = self.threads.start_of_run(&mut reader, run.id).await?;
        let text = started.ok_or_else(|| not_replayable("it has not started, or has been erased"))?.text;
        let past = self.load_past(&mut reader, &run).await?;
        let bytes = held_by(&past.before) + past.entries.iter().map(Message::encoded_len).sum::<usize>();
        // It counts against its namespace's share of this replica, like any run.
        let slot = self.scheduler.try_slot(&owner.namespace, bytes).ok_or_else(|| self.no_room())?;
        let replay = heavy::run(&owner.namespace, bytes, || Replay::new(past, agent)).await.map_err(not_replayable)?;

        let asker = Asker { api: self.clone(), admin, agent: request.agent.clone(), run_id: run.id };
        Ok(self.in_time(async move {
            let (replayed, model_time) = asker.api.play(&run, &asker, replay, toolbox).await?;
            drop(slot);
            let mut report = report(&run, &request.agent, &text, replayed, model_time)?;
            let answers = [&report.recorded, &report.replayed].map(ReplaySide::outcome);
            if let Some(judge) =
                judge.filter(|_| report.verdict == ReplayVerdict::Different && answers[0] != answers[1])
            {
                report.opinion = Some(asker.preference(&judge, &text, [&answers[0], &answers[1]]).await?);
            }
            Ok(report)
        }))
    }

    async fn play(
        &self,
        run: &RunRecord,
        asker: &Asker,
        mut replay: Replay,
        toolbox: Arc<Toolbox>,
    ) -> Result<(Replayed, Duration)> {
        let mut model_time = Duration::ZERO;
        loop {
            let (engine, toolbox, user) = (self.host.engine.clone(), toolbox.clone(), run.key.owner.user().to_owned());
            let bytes = replay.bytes_to_read();
            let step = move || (replay.step(&engine, &toolbox, &user), replay);
            let next;
            (next, replay) = heavy::run(&run.key.owner.namespace, bytes, step).await;
            match next {
                Next::Step => tokio::task::yield_now().await,
                Next::Ask(call) => {
                    let (ModelCall { node, model, request, mut filter, .. }, began) = (*call, Instant::now());
                    let (reply, mut shown) = (asker.ask(&node, &model, request).await?, String::new());
                    model_time += began.elapsed();
                    reply.iter().for_each(|reply| filter.push(&reply.text, &mut shown));
                    replay.reply(reply, shown);
                }
                Next::End(replayed) => return Ok((*replayed, model_time)),
            }
        }
    }

    fn no_room(&self) -> Error {
        if self.host.drain.is_draining() {
            return Error::shutting_down();
        }
        let detail = "The runtime has no room for a replay now. Try again, with fewer at once.";
        Error::Refused(Problem::new(429, "too_many_replays", detail).retry_after(1))
    }
}

fn not_replayable(obstacle: &str) -> Error {
    Error::refused(409, "not_replayable", format!("This run cannot be replayed, because {obstacle}."))
}

fn report(run: &RunRecord, agent: &str, text: &str, replayed: Replayed, model_time: Duration) -> Result<ReplayReport> {
    let Replayed { recorded, recorded_calls, recorded_ms, conclusion, calls, waited_ms, unrecorded, omitted } =
        replayed;
    let has_same_calls = omitted.is_empty() && calls.len() == recorded_calls.len();
    let recorded = side(run, &run.agent, recorded, recorded_calls, recorded_ms)?;
    let replayed = side(run, agent, conclusion, calls, waited_ms.saturating_add(model_time.as_millis() as i64))?;
    let ending = |side: &ReplaySide| (side.status, side.error.as_ref().map(|error| error.code.clone()));
    let verdict = match &unrecorded {
        Some(_) => ReplayVerdict::Diverged,
        None if has_same_calls && recorded.response == replayed.response && ending(&recorded) == ending(&replayed) => {
            ReplayVerdict::Same
        }
        None => ReplayVerdict::Different,
    };
    Ok(ReplayReport {
        run_id: run.id.into(),
        verdict,
        text: excerpt(text, MAX_MESSAGE_BYTES).into(),
        recorded,
        replayed,
        unrecorded_call: listed(Vec::from_iter(unrecorded)).pop(),
        omitted_calls: listed(omitted),
        opinion: None,
    })
}

fn side(run: &RunRecord, agent: &str, conclusion: Conclusion, calls: Vec<MadeCall>, ms: i64) -> Result<ReplaySide> {
    let result = RunResult::try_from(conclusion.into_result(run.id, &run.key.name, agent));
    let RunResult { agent, status, response, error, usage, .. } = result.map_err(|it| Error::invalid(it.detail))?;
    Ok(ReplaySide { agent, status, response, error, calls: listed(calls), usage, seconds: ms as f64 / 1000.0 })
}

fn listed(calls: Vec<MadeCall>) -> Vec<PastCall> {
    calls.into_iter().take(MAX_LISTED_CALLS).map(|call| past_call(call.tool, &call.args_json)).collect()
}
