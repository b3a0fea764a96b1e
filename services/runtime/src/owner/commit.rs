//! One step of a thread: the engine decides, the entry is committed, and only then does anything happen.

use std::time::Duration;

use cogwheel_api::stream::Conclusion;
use cogwheel_engine::memories::Changes;
use cogwheel_engine::plugin::Effect;
use cogwheel_engine::state::Run;
use cogwheel_engine::toolbox::Toolbox;
use cogwheel_engine::{Command, Decision, Env, Input, Thread, ToolCall};
use cogwheel_proto::v1;
use cogwheel_server::heavy;
use cogwheel_store::{Append, Appended, Awaits, Release};
use prost::Message;
use tokio::time::Instant;

use super::effects::until;
use super::inference;
use super::task::{Dispatches, Task};
use crate::Error;
use crate::host::Host;
use crate::memories::entries;
use crate::retry::persist;
use crate::stored;

/// A run that waits for longer lets go of its thread, and holds no memory meanwhile.
const LONGEST_WAIT_IN_MEMORY: Duration = Duration::from_secs(10);
/// The same between two tries of a model, because an outage makes all runs wait at once.
const LONGEST_PAUSE_IN_MEMORY: Duration = Duration::from_secs(2);

const LONG_RUN_BYTES: usize = 64 << 10;

/// Why a task ends.
pub(super) enum Over {
    Released,
    Fenced,
    Stuck(Error),
}

#[derive(Default)]
pub(super) struct Step {
    pub(super) inputs: Vec<Input>,
    /// The signals that the inputs came from.
    pub(super) consumed: Vec<i64>,
    /// The calls whose reports came directly.
    pub(super) answered: Vec<u32>,
}

impl Step {
    pub(super) fn of(input: Input) -> Self {
        Self { inputs: vec![input], ..Self::default() }
    }
}

impl Task {
    pub(super) async fn step(&mut self, Step { mut inputs, consumed, answered }: Step) -> Result<(), Over> {
        let incoming = inputs.iter().map(Input::bytes).sum();
        self.make_room_for(incoming).await?;
        let scheduler = self.scheduler.clone();
        let hands_over = scheduler.host.drain.is_draining() && self.inference.is_none();
        let mut release = hands_over.then_some(Duration::ZERO);
        if hands_over {
            inputs.push(Input::Suspend);
        }
        self.add_unfinished_call(&mut inputs);
        let (agent, before_start) = match inputs.first() {
            Some(Input::Message { agent, .. }) => (agent.as_deref().ok(), Some(Box::new(self.loaded.state.clone()))),
            _ => (self.loaded.state.agent(), None),
        };
        // The agent of a run for one step is made up by its parent, and is no revision of the applied one.
        let has_revision = matches!(inputs.first(), Some(Input::Message { agent: Ok(_), message, .. })
            if message.extras.as_ref().is_none_or(|extras| extras.own_agent.is_none()));
        let toolbox = scheduler.catalogue.toolbox_of(&self.key.owner, agent).await.map_err(Over::Stuck)?;
        let namespace = &self.key.owner.namespace;
        let running = self.loaded.state.run();
        let was_running = running.is_some();
        let is_awaited = running.is_some_and(|run| run.parent().is_some() || run.is_continuation());
        let was_held = running.is_some_and(|run| !run.overdue_holds(i64::MAX).is_empty());
        let bytes = incoming + running.map_or(0, Run::bytes_to_read);
        let (host, state, user) = (&scheduler.host, &mut self.loaded.state, self.key.owner.user());
        let (mut decision, wait) = if host.tuning.moves_heavy_steps && bytes >= heavy::HEAVY_BYTES {
            let (host, mut moved, user) = (host.clone(), Box::new(std::mem::take(state)), user.to_owned());
            let work = move || (decide(&host, &mut moved, inputs, &toolbox, &user), moved);
            let (decided, moved) = Box::pin(heavy::run(namespace, bytes, work)).await;
            *state = *moved;
            decided
        } else {
            decide(host, state, inputs, &toolbox, user)
        };
        release = wait.or(release);

        let mut append =
            Append { consumed_signals: consumed, answered, ..Append::new(self.claim, self.loaded.position) };
        scheduler.add_decision(&mut append, &decision, namespace, self.loaded.state.run());
        if let Some(used) = self.loaded.state.shared_agent().filter(|_| has_revision && append.starts.is_some()) {
            let keeping = persist(|| scheduler.catalogue.keep_revision(namespace, used));
            append.revision = Some(keeping.await.map_err(Over::Stuck)?);
        }
        self.add_charges(&mut append, &decision);
        let changes = std::mem::take(&mut decision.effects.memories);
        if changes != Changes::default() {
            let bytes = changes.added.iter().map(|(_, text)| text.len()).sum::<usize>();
            let (key, commit) = (self.key.clone(), format!("{} after {}", self.claim.thread.0, self.loaded.position));
            append.memories =
                heavy::run(namespace, 4 * bytes, move || entries::of_changes(&key, &commit, changes)).await;
        }
        append.release = release.map_or(Release::IfIdle, Release::For);
        let offered = self.offer_calls(&mut decision, &mut append).await;
        let is_busy = self.loaded.state.run().is_some() && release.is_none();
        let appended = if is_busy
            && append.entry.is_none()
            && append.consumed_signals.is_empty()
            && !append.takes_cancel
            && !append.settles
        {
            Appended::Kept { has_mail: false }
        } else {
            persist(|| scheduler.host.store.append(append.clone())).await.map_err(Over::Stuck)?
        };
        if let Some(offered) = offered {
            self.dispatches = Dispatches::soon();
            if appended == (Appended::Kept { has_mail: false }) {
                offered.committed(&append);
            }
        }
        let ended_agent = self.loaded.state.agent().filter(|_| was_running && append.ends.is_some());
        let posts_at_end = ended_agent
            .is_some_and(|agent| is_awaited || scheduler.may_have_epilogue(&self.key.owner.namespace, agent));
        // A held call that is closed may leave a farewell.
        if !append.posts.is_empty() || (was_held && !append.closed.is_empty()) || posts_at_end {
            scheduler.posts_due.notify_one();
        }
        if append.opened.iter().any(|call| call.awaits != Awaits::Proxy) {
            self.ending = None;
        }
        match appended {
            Appended::Fenced => return Err(Over::Fenced),
            Appended::RunGone => self.loaded.state = *before_start.ok_or(Over::Fenced)?,
            Appended::Kept { .. } | Appended::Released => {
                scheduler.consents_asked(&self.key.owner, &decision);
                self.charges_committed(&append);
                self.act(decision);
            }
        }
        if appended == Appended::Released {
            // A long run that waits again and again would otherwise be read from its start each time.
            if self.loaded.state.run().is_some() && self.loaded.tail_bytes > LONG_RUN_BYTES {
                scheduler.threads.cache.put(self.key.clone(), std::mem::take(&mut self.loaded));
            }
            if hands_over {
                scheduler.membership.offer_work();
            }
            return Err(Over::Released);
        }
        if appended != (Appended::Kept { has_mail: false }) {
            self.has_mail.notify_one();
        }
        Ok(())
    }

    /// Does what follows from a decision that has been committed.
    pub(super) fn act(&mut self, Decision { entry, commands, .. }: Decision) {
        let run_id = self.loaded.state.run().map(|run| run.turn.run_id);
        if run_id != self.tracked_run {
            self.scheduler.track_run(self.claim, std::mem::replace(&mut self.tracked_run, run_id), run_id);
        }
        if !entry.events.is_empty() {
            self.loaded.position += 1;
            self.loaded.tail_bytes += entry.encoded_len();
            self.observer.observe(self.loaded.position, &entry, self.loaded.state.agent());
            if run_id.is_none() {
                self.rest();
                let waiter = self.ending.take().filter(|waiter| !waiter.is_closed());
                if let Some(waiter) = waiter
                    && let Some(conclusion) = Conclusion::of(&entry)
                {
                    _ = waiter.send(conclusion);
                }
            }
            self.live.publish(self.loaded.position, Some(entry), &self.loaded.state);
        }
        for command in commands {
            self.execute(command);
        }
    }

    /// Before readers hear of the run's end, so that their next message finds the thread in the cache.
    fn rest(&mut self) {
        (self.inference, self.reading, self.timer, self.dispatches) = (None, None, None, Dispatches::Granted);
        if let Some(snapshot) = self.loaded.take_due_snapshot() {
            let (store, thread) = (self.scheduler.host.store.clone(), self.claim.thread);
            // Without it, loading only takes longer.
            self.scheduler.host.spawn(async move { store.save_snapshot(thread, snapshot).await });
        }
        self.scheduler.threads.cache.put(self.key.clone(), self.loaded.clone());
    }

    fn execute(&mut self, command: Command) {
        match command {
            Command::CallModel(call) => {
                self.live.open_output(self.loaded.position);
                (self.inference, self.meter) =
                    self.loaded.state.run().map(|run| inference::start(self, run, *call)).unzip();
            }
            Command::StopModel => self.inference = None,
            Command::CallTool(call) => self.dispatches = self.dispatch(call),
            Command::StopTool(call) => self.scheduler.proxies.stop(call),
            Command::SetTimer { at_ms } => {
                // When the earliest is due, the engine sets the others again.
                let due = Instant::now() + until(at_ms, self.scheduler.host.now_ms());
                self.timer = Some(self.timer.map_or(due, |earlier| earlier.min(due)));
            }
            Command::Effect(Effect::Log(message)) => tracing::info!(run = ?self.tracked_run, message),
        }
    }

    pub(super) fn dispatch_again(&mut self, granted: &[u32]) {
        let calls = self.loaded.state.run().into_iter().flat_map(|run| run.outstanding_calls());
        let awaits_answer = |call: &ToolCall| call.answers.as_ref().is_some_and(|answers| answers.turn > 0);
        let untaken = calls.filter(|call| !granted.contains(&call.id.number) || awaits_answer(call));
        self.dispatches = untaken.fold(Dispatches::Granted, |_, call| self.dispatch(call));
    }

    fn dispatch(&self, call: ToolCall) -> Dispatches {
        if self.scheduler.proxies.dispatch(self.dispatch_of(call)) {
            Dispatches::soon()
        } else {
            Dispatches::AwaitProxy
        }
    }

    pub(super) fn dispatch_of(&self, call: ToolCall) -> v1::Dispatch {
        let ToolCall { id, attempt, target, args_json, approved_by, may_ask, answers, .. } = call;
        let owner = &self.key.owner;
        v1::Dispatch {
            call: Some(v1::CallAttempt { call_id: id.to_string(), attempt }),
            namespace: owner.namespace.clone(),
            server: target.server,
            tool: target.tool,
            args_json,
            thread: self.key.name.clone(),
            user: owner.user().into(),
            trace_context: self.observer.call_context(id.number),
            approved_by,
            may_ask,
            answers: answers.map(|answers| *answers),
            identity: owner.identity.clone(),
            end_user: owner.end_user.clone(),
            has_no_user: self.loaded.state.run().is_some_and(|run| run.has_no_user()),
            context_json: self.loaded.state.run().map(|run| run.context_json().into()).unwrap_or_default(),
            offer: None,
        }
    }
}

/// Also says for how long the thread is let go, if its run now waits for long.
fn decide(
    host: &Host,
    thread: &mut Thread,
    inputs: Vec<Input>,
    toolbox: &Toolbox,
    user: &str,
) -> (Decision, Option<Duration>) {
    let env = Env { now_ms: host.now_ms(), toolbox, user };
    let mut decision = host.engine.step(thread, inputs, env);
    stored::texts_in_blobs(stored::extras_of(&mut decision.entry)).for_each(|(_, text)| *text = String::new());
    let dormant = thread.run().filter(|run| run.is_dormant());
    let longest =
        dormant.map(|run| if run.model_wait().is_some() { LONGEST_PAUSE_IN_MEMORY } else { LONGEST_WAIT_IN_MEMORY });
    let wait = timer_of(&decision, env.now_ms).filter(|wait| longest.is_some_and(|longest| *wait > longest));
    if wait.is_some() {
        decision.entry.events.extend(host.engine.step(thread, [Input::Suspend], env).entry.events);
    }
    (decision, wait)
}

fn timer_of(decision: &Decision, now_ms: i64) -> Option<Duration> {
    let timers = decision.commands.iter().filter_map(|command| match command {
        Command::SetTimer { at_ms } => Some(until(*at_ms, now_ms)),
        _ => None,
    });
    timers.min()
}
