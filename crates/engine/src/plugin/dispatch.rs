//! Calls plugins, and turns their commands into events.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{CallStatus, StateChanged};
use serde_json::Value;

use super::command::{Agenda, AgendaUpdate};
use super::{CallView, Phase, Scope, StateCommand, Stop, ToolOutput, Verdict, View};
use crate::state::Outcome;
use crate::transition::{End, Transition};
use crate::{Command, nodes, wording};

/// Actions may schedule actions, but not for ever.
const MAX_ACTION_ROUNDS: usize = 16;

impl Transition<'_> {
    /// Runs the actions that are due, then the hooks, then any actions that those made due.
    pub(crate) fn run_phase(&mut self, phase: Phase, call: Option<CallView<'_>>) -> Result<(), End> {
        self.settle_actions(phase, call)?;
        let hooks: Vec<_> = self.engine.plugins.hooks.iter().filter(|(at, _)| *at == phase).collect();
        self.run_together(&hooks, call, |(_, hook), view| hook(view));
        self.settle_actions(phase, call)
    }

    pub(crate) fn ask_gates(&mut self, call: CallView<'_>) -> Result<Option<Verdict>, End> {
        self.run_phase(Phase::ToolGate, Some(call))?;
        let view = View { call: Some(call), ..self.view() };
        Ok(self.engine.plugins.gates.iter().filter_map(|gate| gate(&view, call)).max())
    }

    pub(crate) fn check_stop_conditions(&mut self, plans_again: bool) -> Result<(), End> {
        let view = self.view();
        let stops = self.engine.plugins.stop_conditions.iter().filter_map(|condition| condition(&view));
        // An answer beats a limit.
        match stops.min_by_key(|stop| matches!(stop, Stop::Limit { .. })) {
            Some(Stop::Finish { response }) => {
                self.write(response);
                self.add_shortfall();
                nodes::wrap_up(self)
            }
            Some(Stop::Limit { code, message }) if plans_again => {
                Err(End::failed(code, "The run reached a limit", message, ""))
            }
            _ => Ok(()),
        }
    }

    /// Runs and closes these calls, which are open.
    pub(crate) fn run_built_in_tools(&mut self, numbers: &[u32]) -> Result<(), End> {
        let plugins = &self.engine.plugins;
        let calls = numbers.iter().filter_map(|&number| {
            let (step, call) = self.run.running_call(number)?;
            Some((number, plugins.built_in(&step.tool)?.handler, serde_json::from_str::<Value>(&call.args_json).ok()?))
        });
        let calls: Vec<_> = calls.collect();
        // One after the other, since a call may count on what an earlier one made.
        for (number, handler, args) in calls {
            let outcome = match handler(&self.view(), &args) {
                Ok(ToolOutput { result, command }) => {
                    self.commit_command(command);
                    Outcome::new(CallStatus::Ok, result.as_str().map_or_else(|| result.to_string(), str::to_owned))
                }
                Err(why) => Outcome::new(CallStatus::Error, why),
            };
            self.close_call(number, outcome)?;
        }
        Ok(())
    }

    pub(crate) fn commit_command(&mut self, command: StateCommand) {
        for update in command.updates {
            if let Some(value) = (update.change)(self.view().raw(update.key, update.scope)) {
                let thread_scoped = update.scope == Scope::Thread;
                self.emit(Kind::StateChanged(StateChanged {
                    key: update.key.into(),
                    value_json: value.to_string(),
                    thread_scoped,
                }));
            }
        }
        for (name, fields) in command.events {
            self.note(name, Some(fields));
        }
        self.decision.commands.extend(command.effects.into_iter().map(Command::Effect));
    }

    /// All of `handlers` read the same state, so the order of plugins matters only where they clash.
    fn run_together<H>(
        &mut self,
        handlers: &[H],
        call: Option<CallView<'_>>,
        run: impl Fn(&H, &View<'_>) -> StateCommand,
    ) {
        let view = View { call, ..self.view() };
        let first_tries: Vec<_> = handlers.iter().map(|handler| run(handler, &view)).collect();
        let mut written = Vec::new();
        for (handler, first_try) in handlers.iter().zip(first_tries) {
            let clashes = first_try.exclusive_keys().any(|key| written.contains(&key));
            let command = if clashes { run(handler, &View { call, ..self.view() }) } else { first_try };
            written.extend(command.exclusive_keys());
            self.commit_command(command);
        }
    }

    fn settle_actions(&mut self, phase: Phase, call: Option<CallView<'_>>) -> Result<(), End> {
        let handlers = &self.engine.plugins.actions;
        for round in 0.. {
            let (mut due, mut later) = (Vec::new(), Vec::new());
            for action in self.view().get::<Agenda>() {
                match handlers.get(action.name.as_str()) {
                    Some((at, handler)) if *at == phase => due.push((handler, action)),
                    Some(_) => later.push(action),
                    None => {
                        return Err(wording::plugin_failed(format!("The action {} is not registered.", action.name)));
                    }
                }
            }
            let Some((_, first)) = due.first() else { break };
            if round == MAX_ACTION_ROUNDS {
                return Err(wording::plugin_failed(format!(
                    "The action {} did not settle in {round} rounds.",
                    first.name
                )));
            }
            self.commit_command(StateCommand::new().update::<Agenda>(AgendaUpdate::Keep(later)));
            self.run_together(&due, call, |(handler, action), view| handler(view, &action.payload));
        }
        Ok(())
    }
}
