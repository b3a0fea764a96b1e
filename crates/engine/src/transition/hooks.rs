//! Calls plugins, and turns their commands into events.

use cogwheel_proto::journal::StateChanged;
use cogwheel_proto::journal::event::Kind;

use super::{Command, End, Transition};
use crate::plugin::{Agenda, AgendaUpdate, CallView, Notice, Phase, Scope, StateCommand, View};
use crate::wording;

/// Actions may schedule actions, but not for ever.
const MAX_ACTION_ROUNDS: usize = 16;

impl Transition<'_> {
    /// Runs the actions that are due, then the hooks, then any actions that those made due.
    pub(crate) fn run_phase(&mut self, phase: Phase, call: Option<CallView<'_>>) -> Result<(), End> {
        self.settle_actions(phase, call)?;
        let hooks: Vec<_> = self.plugins.hooks.iter().filter(|(at, _)| *at == phase).collect();
        self.run_together(&hooks, call, |(_, hook), view| hook(view));
        self.settle_actions(phase, call)
    }

    pub(crate) fn notify(&mut self, notice: Notice<'_>) {
        for listener in &self.plugins.listeners {
            if let Some(command) = listener(&self.view(), notice) {
                self.commit_command(command);
            }
        }
    }

    pub(crate) fn commit_command(&mut self, command: StateCommand) {
        for update in command.updates {
            if let Some(value_json) = (update.change)(self.view().raw(update.key, update.scope)) {
                let thread_scoped = update.scope == Scope::Thread;
                self.emit(Kind::StateChanged(StateChanged { key: update.key.into(), value_json, thread_scoped }));
            }
        }
        command.events.iter().for_each(|event| self.note(event));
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
        let handlers = &self.plugins.actions;
        for round in 0.. {
            let (mut due, mut later) = (Vec::new(), Vec::new());
            for action in self.view().get::<Agenda>() {
                match handlers.get(action.name.as_str()) {
                    Some((at, handler)) if *at == phase => due.push((handler, action)),
                    Some(_) => later.push(action),
                    None => {
                        return Err(
                            wording::plugin_failed(format!("The action {} is not registered.", action.name)).into()
                        );
                    }
                }
            }
            let Some((_, first)) = due.first() else { break };
            if round == MAX_ACTION_ROUNDS {
                return Err(wording::plugin_failed(format!(
                    "The action {} did not settle in {round} rounds.",
                    first.name
                ))
                .into());
            }
            self.commit_command(StateCommand::new().update::<Agenda>(AgendaUpdate::Keep(later)));
            self.run_together(&due, call, |(handler, action), view| handler(view, &action.payload));
        }
        Ok(())
    }
}
