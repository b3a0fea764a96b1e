//! Gets a thread into memory, when there is room for it and unless that has killed its owners before.

use std::time::Duration;

use cogwheel_engine::state::Run;
use cogwheel_proto::v1::Problem;
use cogwheel_server::Backoff;
use cogwheel_store::{Append, Release, Survey};

use super::commit::Over;
use super::held_by;
use super::task::Task;
use crate::error::{Error, JOURNAL_DAMAGED};
use crate::retry::persist;
use crate::threads::Loaded;

/// After this many, a thread is loaded alone. The store counts so far by itself.
const DEATHS_OF_A_SUSPECT: u32 = 2;
const MAX_DEATHS: u32 = 5;
/// Each comes after the database has answered, so that an outage is not held against the thread.
const TRIES_AT_LOADING: usize = 8;
/// A state holds no more, however long its journal.
const MAX_STATE_BYTES: u64 = 64 << 20;

impl Task {
    pub(super) async fn take_over(&mut self) -> Result<(), Over> {
        loop {
            let survey = self.survey().await?;
            let deaths = survey.deaths;
            if (DEATHS_OF_A_SUSPECT..MAX_DEATHS).contains(&deaths) {
                self.await_turn(survey.position).await?;
            }
            self.hold(survey.bytes.min(MAX_STATE_BYTES) as usize, survey.position).await?;
            if deaths >= MAX_DEATHS {
                let detail = format!(
                    "{deaths} runtimes in a row died when they took up this thread. Look at their logs and memory limits."
                );
                self.fail_run(Problem::new(500, "too_many_crashes", detail), !survey.was_loaded).await?;
                continue;
            }
            match self.load_and_resume(survey).await {
                Err(Over::Stuck(Error::Refused(problem))) if problem.code == JOURNAL_DAMAGED => {
                    self.fail_run(problem, true).await?
                }
                outcome => return outcome,
            }
        }
    }

    async fn load_and_resume(&mut self, Survey { position, deaths, .. }: Survey) -> Result<(), Over> {
        if deaths < DEATHS_OF_A_SUSPECT {
            self.load(position).await?;
            if self.loaded.state.run().is_some_and(Run::is_suspect) {
                let needed = held_by(&std::mem::take(&mut self.loaded).state);
                self.await_turn(position).await?;
                self.hold(needed, position).await?;
                self.load(position).await?;
            }
            return self.resume().await;
        }
        let (scheduler, thread) = (self.scheduler.clone(), self.claim.thread);
        let store = &scheduler.host.store;
        persist(|| store.suspect(thread, deaths + 1, false)).await.map_err(Over::Stuck)?;
        self.load(position).await?;
        persist(|| store.suspect(thread, deaths + 1, true)).await.map_err(Over::Stuck)?;
        self.resume().await
    }

    /// No death counts against it meanwhile, as it has written nothing. It holds no memory that the turn's holder may need.
    async fn await_turn(&mut self, position: u64) -> Result<(), Over> {
        if self.suspects_turn.is_some() {
            return Ok(());
        }
        let scheduler = self.scheduler.clone();
        self.slot.let_go_of_memory();
        self.suspects_turn = tokio::select! {
            biased;
            turn = scheduler.suspects_turn.clone().lock_owned() => Some(turn),
            () = scheduler.host.drain.draining() => return self.hand_over(position).await,
        };
        Ok(())
    }

    /// A turn lasts for one model call at most. A run that has moved on, or only waits, kills nobody.
    pub(super) fn end_turn_if_cleared(&mut self) {
        let is_at_work = |run: &Run| {
            run.is_suspect() && (self.inference.is_some() || run.model_wait().is_some() || run.lookup().is_some())
        };
        if self.suspects_turn.is_some() && !self.loaded.state.run().is_some_and(is_at_work) {
            self.suspects_turn = None;
        }
    }

    async fn survey(&mut self) -> Result<Survey, Over> {
        let (store, claim) = (&self.scheduler.host.store, self.claim);
        persist(|| store.survey(claim)).await.map_err(Over::Stuck)?.ok_or(Over::Fenced)
    }

    pub(super) fn has_room_for(&mut self, bytes: usize) -> bool {
        self.slot.try_hold(held_by(&self.loaded.state) + bytes)
    }

    /// If it has to wait, it holds no state meanwhile.
    pub(super) async fn make_room_for(&mut self, bytes: usize) -> Result<(), Over> {
        if self.has_room_for(bytes) { Ok(()) } else { Box::pin(self.await_room_for(bytes)).await }
    }

    async fn await_room_for(&mut self, bytes: usize) -> Result<(), Over> {
        let Loaded { position, state, .. } = std::mem::take(&mut self.loaded);
        let needed = held_by(&state) + bytes;
        drop(state);
        self.hold(needed, position).await?;
        self.load(position).await
    }

    async fn hold(&mut self, bytes: usize, position: u64) -> Result<(), Over> {
        let scheduler = self.scheduler.clone();
        // A model call that stood still would keep its permit from the tasks whose memory this one waits for.
        let calling = async {
            if let Some(inference) = &mut self.inference {
                let outcome = inference.as_mut().await;
                *inference = Box::pin(std::future::ready(outcome));
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = self.slot.hold(bytes) => Ok(()),
            never = calling => never,
            () = scheduler.host.drain.draining() => self.hand_over(position).await,
        }
    }

    async fn hand_over(&mut self, position: u64) -> Result<(), Over> {
        let (scheduler, claim) = (&self.scheduler, self.claim);
        let release = Append { release: Release::For(Duration::ZERO), ..Append::new(claim, position) };
        persist(|| scheduler.host.store.append(release.clone())).await.map_err(Over::Stuck)?;
        scheduler.membership.offer_work();
        Err(Over::Released)
    }

    async fn load(&mut self, position: u64) -> Result<(), Over> {
        let (threads, mut pauses) = (
            self.scheduler.threads.clone(),
            Backoff::new(Duration::from_millis(10), Duration::from_secs(1)).take(TRIES_AT_LOADING),
        );
        loop {
            let reader = threads.reader(&self.key).unbounded();
            match (threads.load(reader, &self.key, self.claim.thread, position).await, pauses.next()) {
                (Err(Error::Unavailable(_)), Some(pause)) => tokio::time::sleep(pause).await,
                (loaded, _) => return loaded.map(|loaded| self.loaded = loaded).map_err(Over::Stuck),
            }
            self.survey().await?;
        }
    }
}
