//! A model's answer to the user, whichever node asked for it: checked by plugins, and worded by code if it must be.

use cogwheel_chat::Reply;

use crate::plugin::{Judgement, Phase};
use crate::plugins::controls;
use crate::transition::{End, Transition};
use crate::wording::{self, Table};

/// Who worded an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Model,
    Code,
}

impl Transition<'_> {
    /// Makes `text`, which is all or part of `reply`, the response. `None` means that the model is asked again.
    pub(crate) fn take_answer(&mut self, text: String, reply: &Reply, shown: &str) -> Result<Option<Author>, End> {
        let mut commands = Vec::new();
        for check in &self.engine.plugins.answer_checks {
            let objection = match check(&self.view(), &text) {
                Judgement::Accept(command) => {
                    commands.push(command);
                    continue;
                }
                Judgement::Object(why) if self.run.rejection.is_none() => {
                    return self.reject_reply(why, reply, shown).map(|_| None);
                }
                Judgement::Object(why) => Some(why),
                Judgement::LeaveToCode => None,
            };
            if !shown.is_empty() {
                self.reset_output("rejected");
            }
            self.count_reply(reply.usage, objection);
            self.run_phase(Phase::AfterInference, None)?;
            self.answer_by_code();
            return Ok(Some(Author::Code));
        }
        self.accept_reply(text, shown, reply.usage)?;
        commands.into_iter().for_each(|command| self.commit_command(command));
        Ok(Some(Author::Model))
    }

    pub(crate) fn answer_by_code(&mut self) {
        let (text, tables) = wording::report(&self.run);
        self.write(text);
        self.show_tables(&tables);
    }

    pub(crate) fn show_tables(&mut self, tables: &[Table]) {
        if !tables.is_empty() {
            self.commit_command(controls::show_tables(&self.view(), tables.iter().map(Table::to_control).collect()));
        }
    }
}
