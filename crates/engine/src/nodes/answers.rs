//! A model's answer to the user, whichever node asked for it: checked by plugins, and worded by code if it must be.

use std::borrow::Cow;

use cogwheel_api::events::ResetReason;
use cogwheel_api::text::json_in;
use cogwheel_chat::Reply;

use crate::content::loose_json;
use crate::plugin::{Judgement, Notice, Phase, View};
use crate::problems;
use crate::state::Round;
use crate::tables::{self, Table};
use crate::transition::{End, Transition};
use crate::wording::sentences;

/// Who worded an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Model,
    Code,
}

fn passes_checks(view: &View<'_>, text: &str) -> bool {
    view.plugins.answer_checks.iter().all(|check| matches!(check(view, text), Judgement::Accept(_)))
}

/// A client parses the answer itself, and so must get it mended.
fn with_valid_json(answer: String) -> String {
    match loose_json::mended(json_in(&answer)) {
        Cow::Owned(mended) => mended,
        Cow::Borrowed(_) => answer,
    }
}

impl Transition<'_> {
    /// Makes `text`, which is all or part of `reply`, the response. `None` means that the model is asked again.
    pub(crate) fn take_answer(&mut self, text: String, reply: &Reply, shown: &str) -> Result<Option<Author>, End> {
        let text = if self.run.extras.output_schema_json.is_some() { with_valid_json(text) } else { text };
        let mut commands = Vec::new();
        for check in &self.plugins.answer_checks {
            match check(&self.view(), &text) {
                Judgement::Accept(command) => commands.push(command),
                Judgement::Object(why) if self.run.rejection.is_none() => {
                    return self.reject_reply(why, reply, shown).map(|_| None);
                }
                Judgement::Object(why) => {
                    self.notify(Notice::Overruled { answer: &text, objection: &why });
                    return self.overrule(reply, shown, Some(why)).map(Some);
                }
                Judgement::LeaveToCode => return self.overrule(reply, shown, None).map(Some),
            }
        }
        self.accept_reply(text, shown, reply.usage)?;
        commands.into_iter().for_each(|command| self.commit_command(command));
        self.show_tables(tables::for_answer(&self.view()));
        Ok(Some(Author::Model))
    }

    /// For a reply that is plain text, unless it has to admit a failure.
    pub(crate) fn take_plain_answer(&mut self, reply: &Reply, shown: &str) -> Result<Option<Author>, End> {
        match self.profile().read_answer(&self.view(), &reply.text) {
            Some(answer) => self.take_answer(answer, reply, shown),
            None => self.overrule(reply, shown, None).map(Some),
        }
    }

    /// Counts a reply, and lets code answer in its place.
    pub(crate) fn overrule(&mut self, reply: &Reply, shown: &str, objection: Option<String>) -> Result<Author, End> {
        if !shown.is_empty() {
            self.reset_output(ResetReason::Rejected);
        }
        self.count_reply(reply.usage, objection);
        self.run_phase(Phase::AfterInference, None)?;
        self.answer_by_code();
        Ok(Author::Code)
    }

    pub(crate) fn answer_by_code(&mut self) {
        let (view, run) = (self.view(), &self.run);
        let (text, tables) = if let Some(report) = self.profile().report(&view) {
            (report, tables::for_answer(&view))
        } else if problems::has_fallen_short(&view) {
            (sentences::failed(&view), tables::for_answer(&view))
        } else if run.turn.rounds.last().is_some_and(Round::failed) {
            (sentences::unknown(&view), tables::for_answer(&view))
        } else {
            // A row of figures says what the model could not, unless it only hands back the model's own.
            let is_wanted = |row: &Table| row.has_no_words() && passes_checks(&view, &row.first_row());
            let tables = tables::matching(&view, is_wanted);
            let value = tables.first().filter(|table| tables.len() == 1 && table.is_one_value() && is_wanted(table));
            (sentences::unsourced(&view, value.map(Table::first_row)), tables)
        };
        self.write(text);
        self.show_tables(tables);
    }

    /// For an answer that is one step's result, and passes over what else was planned.
    pub(crate) fn add_shortfall(&mut self) {
        let is_planned = self.run.turn.rounds.last().is_some_and(|round| round.director_plan().is_some());
        if is_planned && problems::has_fallen_short(&self.view()) {
            self.add_paragraph(&sentences::failed(&self.view()));
        }
    }

    /// Whatever a model chose to say, the user must not simply ask again.
    pub(crate) fn add_unknown_outcome(&mut self) {
        if problems::has_unknown_outcome(&self.view()) {
            self.add_paragraph(&sentences::unknown(&self.view()));
        }
    }

    pub(super) fn add_paragraph(&mut self, text: &str) {
        let response = &self.run.turn.response;
        if !response.ends_with(text) {
            self.write(format!("{}{text}", if response.is_empty() { "" } else { "\n\n" }));
        }
    }

    fn show_tables(&mut self, tables: Vec<Table>) {
        if !tables.is_empty() {
            self.notify(Notice::Tables(&tables.into_iter().map(Table::into_control).collect::<Vec<_>>()));
        }
    }
}
