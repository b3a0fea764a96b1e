//! The request in which a small model chooses a tool or an answer. It reads slowly, so there are few words.

use cogwheel_chat::{Message, Request, ToolSpec};
use cogwheel_proto::journal::Ending;
use serde_json::{Value, json};

use super::choices::{self, GREETING, WELCOME};
use super::database::Database;
use super::examples;
use crate::content::text::excerpt;
use crate::plugin::{Place, View};
use crate::plugins::calculator;
use crate::prompts::conversation::{self, Notes, Style};
use crate::prompts::{
    Detail, Plans, Shown, missing_servers, output_instruction, paragraphs, standing_instructions, tools,
};
use crate::state::{Round, Step, Turn};

const INSTRUCTIONS: &str = r#"Reply with JSON. To look something up or to act, reply {"tool_sequence":[{"tool":"TOOL","args":{}}]}. For small talk, reply {"response":"TEXT"}."#;
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;
const MAX_TABLE_NAMES_BYTES: usize = 200;

pub(super) fn request(view: &View<'_>) -> Request {
    let tools = tools::offered(view).into_iter().filter(|tool| choices::is_worth_offering(view, &tool.name));
    // It follows examples only as turns.
    let own = examples::fitting(&view.run.agent.examples, &view.run.turn.text).into_iter();
    let own = own.map(|example| (&*example.user, serde_json::from_str(&example.plan_json).unwrap_or_default()));
    let turn = |(user, plan): (&str, Value)| [Message::User(user.into()), plan_message(view, plan)];
    let messages: Vec<_> = standard_examples(view).into_iter().chain(own).flat_map(turn).collect();
    let system = paragraphs([
        if messages.is_empty() { INSTRUCTIONS } else { "" },
        &standing_instructions(view),
        &format!("Tools:\n{}", tools.map(|tool| describe(view, &tool)).collect::<Vec<_>>().join("\n")),
        &missing_servers(view),
        &view.section(Place::User),
        &output_instruction(view.run, "The text of `response`, if you give one,"),
    ]);
    let style = History { view, plans_only: !messages.is_empty() };
    let request =
        Request { system, messages, output_schema: Some(choices::directive_schema(view)), ..Request::default() };
    conversation::append(request, view, &style, Notes::of(view), closing(view))
}

fn describe(view: &View<'_>, tool: &ToolSpec) -> String {
    if let Some(database) = Database::named(view, &tool.name) {
        let names: Vec<_> = database.schema.tables.iter().map(|table| &*table.name).collect();
        let names = names.join(", ");
        return format!("- {}(): Answers any question about {}.", tool.name, excerpt(&names, MAX_TABLE_NAMES_BYTES));
    }
    let fields = tool.input_schema.get("properties").and_then(Value::as_object);
    let names: Vec<_> = fields.into_iter().flat_map(|fields| fields.keys()).map(String::as_str).collect();
    format!("- {}({}): {}", tool.name, names.join(", "), excerpt(tool.description.trim(), MAX_DESCRIPTION_BYTES))
}

/// They let an agent with a database do without examples of its own.
fn standard_examples(view: &View<'_>) -> Vec<(&'static str, Value)> {
    let Some(database) = Database::all(view).next() else { return Vec::new() };
    let call = |tool: &str, args| {
        let is_offered = view.offered_tools().any(|offered| offered.spec.name == tool);
        is_offered.then(|| json!({"tool_sequence": [{"tool": tool, "args": args}]}))
    };
    let look_up = || call(database.tool.name(), json!({}));
    let examples = [
        ("Hello", Some(json!({ "response": GREETING }))),
        ("How much is the Blue Star?", look_up()),
        ("What is 12 * 7?", call(calculator::NAME, json!({"expression": "12 * 7"}))),
        ("What time is it?", call("current_time", json!({}))),
        ("Thanks!", Some(json!({ "response": WELCOME }))),
        ("Who came first in 2020?", look_up()),
    ];
    examples.into_iter().filter_map(|(user, plan)| Some((user, plan?))).collect()
}

/// A query is left out of its step, as it is written in a request of its own.
fn plan_message(view: &View<'_>, mut plan: Value) -> Message {
    for step in plan.get_mut("tool_sequence").and_then(Value::as_array_mut).into_iter().flatten() {
        if step["tool"].as_str().is_some_and(|tool| Database::named(view, tool).is_some()) {
            step["args"] = json!({});
        }
    }
    Message::assistant(plan.to_string())
}

fn closing(view: &View<'_>) -> String {
    let again = (view.run.turn.rounds.last().filter(|round| round.failed()))
        .map(|_| format!("That failed. Try another way. {}", excerpt(&view.run.turn.text, 2000)));
    let rejection = view.run.rejection.as_ref().map(|why| format!("Your last reply could not be used: {why}."));
    paragraphs([again, rejection].into_iter().flatten())
}

struct History<'v, 'a> {
    view: &'v View<'a>,
    /// It imitates its history more than its examples: after a few answers, it answers instead of planning.
    plans_only: bool,
}

impl Style for History<'_, '_> {
    fn round(&self, round: &Round, detail: Detail, shown: &Shown) -> Vec<Message> {
        Plans.round(round, detail, shown)
    }

    fn answer(&self, text: &str) -> Message {
        Plans.answer(text)
    }

    fn abridged(&self, turn: &Turn) -> Option<Vec<Message>> {
        let plan = turn.rounds.iter().rfind(|round| !round.steps.is_empty());
        let succeeded = turn.ending == Some(Ending::Done) && !turn.steps().any(Step::failed);
        let shown = |round| vec![Message::User(turn.text.clone()), plan_message(self.view, Plans::as_json(round))];
        self.plans_only.then(|| plan.filter(|_| succeeded).map(shown).unwrap_or_default())
    }
}
