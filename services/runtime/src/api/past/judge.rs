//! A model's opinion of a run's answer, or of two answers.

use std::sync::Arc;

use cogwheel_api::RunResult;
use cogwheel_api::past::{Judgement, ModelPreference, Preferred};
use cogwheel_chat::Request;
use cogwheel_engine::past::judging::{self, Opinion, Verdict};
use cogwheel_proto::journal::Model;
use cogwheel_proto::v1::{JudgeRequest, PastReply};
use cogwheel_store::RunRecord;
use futures::stream::BoxStream;

use super::super::Api;
use super::asking::{Asker, unusable};
use crate::error::{Error, Result};

impl Api {
    pub async fn judge(&self, request: JudgeRequest) -> Result<BoxStream<'static, Result<PastReply>>> {
        let (run, admin) = self.open_past_run(request.caller, &request.run_id).await?;
        let model = match &request.model {
            Some(name) => self.model_named(&run, name).await?,
            None => self.reviewer_of(&run).await?,
        };
        let started = self.threads.start_of_run(&mut self.threads.reader(&run.key), run.id).await?;
        let result = self.threads.result(&run, self.scheduler.progress(run.thread)).await?;
        let result = RunResult::try_from(result).map_err(|problem| Error::invalid(problem.detail))?;
        let asked = judging::claim(&started.unwrap_or_default().text, &result.to_text(), &request.claim);
        let asker = Asker { api: self.clone(), admin, agent: run.agent, run_id: run.id };
        Ok(self.in_time(async move {
            let Opinion { reason, verdict } = asker.opinion(&model, asked).await?;
            Ok(Judgement { model: model.resource, holds: verdict == Verdict::Yes, reason })
        }))
    }

    pub(super) async fn model_named(&self, run: &RunRecord, name: &str) -> Result<Model> {
        self.catalogue.find(|revision| revision.model(&run.key.owner.namespace, name).map_err(Error::Refused)).await
    }

    async fn reviewer_of(&self, run: &RunRecord) -> Result<Model> {
        let agent = Arc::unwrap_or_clone(self.catalogue.agent(&run.key.owner.namespace, &run.agent).await?);
        let reviewer = agent.node_models.into_iter().find(|own| own.node == "reviewer").and_then(|own| own.model);
        reviewer.or(agent.model).ok_or_else(|| Error::invalid("The run's agent has no model. Name one in `model`."))
    }
}

impl Asker {
    /// Models favour an answer for its place, so each gets each place once.
    pub(super) async fn preference(
        &self,
        model: &Model,
        message: &str,
        [recorded, replayed]: [&str; 2],
    ) -> Result<ModelPreference> {
        let (one, other) = tokio::try_join!(
            self.opinion(model, judging::comparison(message, [recorded, replayed])),
            self.opinion(model, judging::comparison(message, [replayed, recorded])),
        )?;
        let (prefers, reason) = match (one.verdict, other.verdict) {
            (Verdict::First, Verdict::Second) => (Preferred::Recorded, one.reason),
            (Verdict::Second, Verdict::First) => (Preferred::Replayed, one.reason),
            (Verdict::Neither, Verdict::Neither) => (Preferred::Neither, one.reason),
            _ => (Preferred::Neither, "It changed its mind when the answers changed places.".into()),
        };
        Ok(ModelPreference { model: model.resource.clone(), prefers, reason })
    }

    async fn opinion(&self, model: &Model, request: Request) -> Result<Opinion> {
        let reply = self.ask("judge", model, request).await?.map_err(|error| unusable(model, &error))?;
        Opinion::read(&reply.text).ok_or_else(|| unusable(model, &"It gave no verdict. Name a more capable one."))
    }
}
