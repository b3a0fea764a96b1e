//! The request for one SQL query, and the plans that come of it.

use cogwheel_chat::{Message, Request};
use cogwheel_proto::journal::{DirectorPlan, PlannedStep};
use cogwheel_small_sql::{Excerpt, Failure, QUERY_ARGUMENT, as_reply, query_in};
use serde_json::{Value, json};

use super::database::Database;
use super::examples;
use crate::content::text::excerpt;
use crate::plugin::View;
use crate::prompts::conversation::Notes;
use crate::prompts::paragraphs;
use crate::state::Step;
use crate::tables;

const MAX_QUESTION_BYTES: usize = 2000;
const MAX_INSTRUCTION_BYTES: usize = 4000;
const MAX_ERROR_BYTES: usize = 300;

pub(super) fn request<'a>(view: &View<'a>, database: Database<'a>) -> Request {
    let tables = tables_for(view, database);
    let task = |question: &str| Message::User(tables.task(&excerpt(question, MAX_QUESTION_BYTES)));
    let examples = examples::fitting(&view.run.agent.examples, &view.run.turn.text).into_iter().filter_map(|example| {
        let step = &serde_json::from_str::<Value>(&example.plan_json).ok()?["tool_sequence"][0];
        let query = step["args"][QUERY_ARGUMENT].as_str().filter(|_| step["tool"] == database.tool.name())?;
        Some((&example.user, query.to_owned()))
    });
    let earlier = examples.chain(database.followed_up(view).map(|(turn, query)| (&turn.text, query)));
    let mut messages: Vec<_> =
        earlier.flat_map(|(question, query)| [task(question), Message::assistant(as_reply(&query))]).collect();
    messages.push(task(&view.run.turn.text));

    let failures = failures(view, database);
    for Failure { query, error } in &failures {
        let error = excerpt(error.lines().next().unwrap_or_default(), MAX_ERROR_BYTES);
        messages.push(Message::assistant(as_reply(query)));
        messages.push(Message::User(format!("{error}\nWrite a different, simpler query.")));
    }
    let system = paragraphs([instructions(view), Notes::of(view).system, tables.definitions()]);
    Request { system, messages, grammar: Some(tables.grammar(&failures)), ..Request::default() }
}

fn instructions(view: &View<'_>) -> String {
    let Notes { session, conversation, suffix, .. } = Notes::of(view);
    let all = paragraphs([&view.run.agent.prompt, view.run.instructions(), &session, &conversation, &suffix]);
    excerpt(&all, MAX_INSTRUCTION_BYTES).into_owned()
}

fn tables_for<'a>(view: &View<'a>, database: Database<'a>) -> Excerpt<'a> {
    let earlier = database.followed_up(view).map(|(turn, query)| format!("{} {query}", turn.text));
    let question = paragraphs([&view.run.turn.text, &earlier.unwrap_or_default()]);
    Excerpt::new(database.schema, &question).with_instructions(&instructions(view))
}

fn failures(view: &View<'_>, database: Database<'_>) -> Vec<Failure> {
    let failed = view.run.turn.steps().filter(|step| step.failed());
    failed
        .filter_map(|step| Some(Failure { query: database.query_of(step)?, error: step.outcome()?.content.clone() }))
        .collect()
}

/// Gives `None` if the reply is past mending. The plan continues if there is a wider query to fall back on.
pub(super) fn plan_from<'a>(
    view: &View<'a>,
    database: Database<'a>,
    reply: &str,
) -> Option<(DirectorPlan, PlannedStep)> {
    let tables = tables_for(view, database);
    let query = tables.mend(query_in(reply)?)?;
    let plan = DirectorPlan { continues: tables.widen(&query).is_some(), ..DirectorPlan::default() };
    Some((plan, step(database, &query)))
}

/// After a query that found nothing, the one that looks for the same values in other columns.
pub(super) fn wider_step<'a>(view: &View<'a>, database: Database<'a>) -> Option<PlannedStep> {
    let last = view.run.turn.steps().next_back().filter(|step| found_nothing(step))?;
    Some(step(database, &tables_for(view, database).widen(&database.query_of(last)?)?))
}

pub(super) fn found_nothing(step: &Step) -> bool {
    tables::of_step(step).is_some_and(|rows| rows.is_empty() || (rows.is_one_value() && rows.first_row() == "0"))
}

fn step(database: Database<'_>, query: &str) -> PlannedStep {
    let args = json!({ QUERY_ARGUMENT: query }).to_string();
    PlannedStep { tool: database.tool.name().into(), args, ..PlannedStep::default() }
}
