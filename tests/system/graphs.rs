//! How the two graphs turn a message into model calls and tool calls.

use serde_json::json;

use crate::harness::api::column;
use crate::harness::cluster::Cluster;
use crate::harness::model::Request;
use crate::harness::resources::{AGENTS, charge, resource};

#[tokio::test]
async fn a_greeting_costs_one_model_call() {
    let Cluster { api, model, .. } = &Cluster::start().await;
    let run = api.send("Hello.").await;
    model.request().await.plan(json!({"analysis": {"topic": "greeting"}, "response": "Hi \"you\".\n"}));

    let events = api.events(&run).await;
    assert_eq!(events.result()["response"], "Hi \"you\".\n");
    assert_eq!(events.steps()[0], "run_started");
    let perceived = events.only("perceived");
    assert_eq!(perceived["node"], "input");
    assert_eq!(
        (&perceived["analysis"]["topic"], &perceived["analysis"]["language"]),
        (&json!("greeting"), &json!("en"))
    );
    assert_eq!(model.request_count(), 1);
}

#[tokio::test]
async fn a_plan_passes_results_between_steps_and_costs_two_model_calls() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send("Charge Acme.").await;
    let director = cluster.model.request().await;
    assert!(director.prompt().contains("bank__get_customer"), "the director is not shown its tools");
    let customer = json!({"$from": "a", "path": "/id"});
    director.plan(json!({"tool_sequence": [
        {"id": "a", "tool": "bank__get_customer", "args": {"name": "Acme"}},
        {"id": "b", "tool": "bank__echo", "args": {"value": [{"nested": customer}]}},
        {"tool": "bank__charge", "args": {"customer": {"$from": "b", "path": "/value/0/nested"}, "cents": 500}},
    ]}));

    let call = cluster.bank.call().await;
    assert_eq!(call.execution.args, json!({"customer": "c-17", "cents": 500}));
    cluster.finish_charge(&run, call).await;

    let events = cluster.api.events(&run).await;
    assert_eq!(events.result()["progress"]["steps_done"], 3);
    assert_eq!(events.named("tool_call")[2]["args"], charge());
    events.only("director_plan");
    assert!(events.steps().len() <= 20, "{:?}", events.steps());
    assert_eq!(cluster.model.request_count(), 2);
}

#[tokio::test]
async fn steps_that_only_read_run_together_and_one_that_writes_runs_alone() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send("Check, then charge.").await;
    cluster.model.request().await.call_all(&[
        ("bank__get_balance", json!({"customer": "c-17"})),
        ("bank__get_rate", json!({})),
        ("bank__charge", charge()),
    ]);

    let reads = [cluster.bank.call().await, cluster.bank.call().await];
    for read in reads {
        assert_eq!(cluster.api.traced(&run, "tool_call").await.len(), 2);
        read.succeed(json!({"fine": true}));
    }
    cluster.finish_charge(&run, cluster.bank.call().await).await;
}

#[tokio::test]
async fn a_failed_step_is_planned_again_and_what_succeeded_is_not_repeated() {
    let Cluster { api, model, bank, .. } = &Cluster::start().await;
    let run = api.send("Charge, then look at the balance.").await;
    let plan = |customer| [("bank__charge", charge()), ("bank__get_balance", json!({"customer": customer}))];
    model.request().await.call_all(&plan("misspelt"));
    bank.call().await.succeed(json!({"receipt": "paid-in-full"}));
    bank.call().await.fail("There is no such customer.");

    let director = model.request().await;
    assert!(director.prompt().contains("There is no such customer."));
    director.call_all(&plan("c-17"));
    let second_try = bank.call().await;
    assert_eq!(second_try.execution.tool, "get_balance");
    second_try.succeed(json!({"balance": "plenty"}));

    let interpreter = model.request().await;
    assert_eq!(interpreter.node(), "interpreter");
    assert!(interpreter.prompt().contains("paid-in-full") && interpreter.prompt().contains("plenty"));
    interpreter.answer("Done.");
    assert_eq!(api.response(&run).await, "Done.");
    assert_eq!(bank.count("charge"), 1);
}

#[tokio::test]
async fn replanning_ends_after_three_tries_with_the_errors_in_the_trace_alone() {
    let Cluster { api, model, bank, .. } = &Cluster::start().await;
    let run = api.send("What is the balance?").await;
    for attempt in 0..1 + 3 {
        model.request().await.call("bank__get_balance", json!({"customer": format!("guess-{attempt}")}));
        bank.call().await.fail("There is no such customer.");
    }

    let result = api.ended(&run).await;
    assert_eq!(
        (&result["response"], column(&result["problems"], "status").len()),
        (&json!("I could not complete that."), 4)
    );
    assert!(!result.to_string().contains("no such customer"), "{result:#}");
    assert!(api.get(&format!("/api/trace?run_id={run}")).await.text.contains("There is no such customer."));
    assert_eq!(model.request_count(), 4);
}

#[tokio::test]
async fn a_plan_that_says_continue_goes_back_to_the_director() {
    let Cluster { api, model, .. } = &Cluster::start().await;
    let run = api.send("Find Acme, then decide.").await;
    let step = json!({"tool": "bank__get_customer", "args": {"name": "Acme"}});
    model.request().await.plan(json!({"tool_sequence": [step], "continue": true}));

    let director = model.request().await;
    assert_eq!(director.node(), "director");
    assert!(director.prompt().contains("c-17"));
    director.answer("Found them.");

    let events = api.events(&run).await;
    assert_eq!(events.result()["response"], "Found them.");
    events.only("perceived");
}

#[tokio::test]
async fn a_call_that_does_not_fit_its_tool_goes_back_to_the_model_unsent() {
    let Cluster { api, model, bank, .. } = &Cluster::start().await;
    for agent in AGENTS {
        let run = api.send_to(agent, "Charge the customer.").await;
        model.request().await.call("bank__charge", json!({"customer": "c-17", "cents": "a-great-deal"}));
        let request = model.request().await;
        assert!(request.prompt().contains("a-great-deal"), "{}", request.prompt());
        request.call("bank__print_money", json!({}));
        let request = model.request().await;
        assert!(request.prompt().contains("bank__print_money"), "{}", request.prompt());
        request.answer("I cannot.");
        // The director did not say `unable`.
        let answer = if agent == "looper" { "I cannot." } else { "I could not complete that." };
        assert_eq!(api.response(&run).await, answer);
    }
    assert_eq!(bank.count("charge") + bank.count("print_money"), 0);
}

#[tokio::test]
async fn a_reference_to_nothing_goes_back_to_the_director_unsent() {
    let Cluster { api, model, bank, .. } = &Cluster::start().await;
    let run = api.send("Charge Acme.").await;
    model.request().await.plan(json!({"tool_sequence": [
        {"id": "a", "tool": "bank__get_customer", "args": {"name": "Acme"}},
        {"tool": "bank__charge", "args": {"customer": {"$from": "a", "path": "/no-such-field"}, "cents": 500}},
    ]}));

    let director = model.request().await;
    assert!(director.node() == "director" && director.prompt().contains("/no-such-field"), "{}", director.prompt());
    director.answer("I cannot.");
    api.response(&run).await;
    assert_eq!(bank.count("charge"), 0);
}

#[tokio::test]
async fn a_directors_json_is_found_in_a_fence_or_after_thinking() {
    let Cluster { api, model, .. } = &Cluster::start().await;
    let json = r#"{"response": "Hi."}"#;
    let wrapped = [
        format!("```json\n{json}\n```"),
        format!(r#"<think>Perhaps {{"response": "Go away."}}</think>{json}"#),
        format!("The user greets me, so {{ no tool is needed.\n\n{json}"),
    ];
    for reply in &wrapped {
        let run = api.send("Hello.").await;
        model.request().await.reply_verbatim(reply);
        assert_eq!(api.events(&run).await.result()["response"], "Hi.", "{reply}");
    }
    assert_eq!(model.request_count(), wrapped.len());
}

#[tokio::test]
async fn an_unusable_directors_reply_is_asked_for_again_once() {
    let cluster = Cluster::start().await;
    let Cluster { api, model, .. } = &cluster;
    let recovers = api.send("Hello.").await;
    model.request().await.reply_verbatim(r#"{"tool_sequence": "oops"#);
    model.request().await.answer("Hi.");
    assert_eq!(api.response(&recovers).await, "Hi.");

    let fails = api.send("Hello.").await;
    for _ in 0..2 {
        model.request().await.reply_verbatim(r#"{"tool_sequence": "oops"#);
    }
    let events = api.events(&fails).await;
    assert_eq!(events.result()["status"], "failed");
    for field in ["code", "title", "message"] {
        assert!(events.result()["error"][field].as_str().is_some_and(|text| !text.is_empty()), "{field}");
    }
    cluster.assert_next_message_works("default").await;
}

#[tokio::test]
async fn the_tool_loop_goes_round_until_the_model_answers() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send_to("looper", "Charge Acme.").await;
    let mut stream = cluster.api.follow(&run).await;
    let mut request = cluster.model.request().await;
    let offered = request.body["tools"].as_array().unwrap();
    let charge_tool = offered.iter().find(|tool| tool["function"]["name"] == "bank__charge").unwrap();
    assert_eq!(charge_tool["function"]["parameters"]["properties"]["cents"]["type"], "integer");
    request.say("Let me look. ");
    stream.until_text("Let me look. ").await;
    request.call("bank__get_customer", json!({"name": "Acme"}));

    let request = cluster.model.request().await;
    assert!(request.prompt().contains("c-17"));
    request.call("bank__charge", charge());
    cluster.finish_charge(&run, cluster.bank.call().await).await;

    let events = stream.until_end().await;
    assert_eq!(events.result()["usage"]["model_calls"], 3);
    assert_eq!(events.only("output_reset")["reason"], "preamble");
}

#[tokio::test]
async fn a_loop_that_never_ends_is_stopped_by_its_limit() {
    let cluster = Cluster::start().await;
    let spec = json!({"model": "main", "graph": "tool-loop", "toolServers": ["bank"], "limits": {"rounds": 3}});
    cluster.apply(&resource("Agent", "looper", spec)).await.success();
    let run = cluster.api.send_to("looper", "Go on for ever.").await;

    let forever = |request: Request| request.call("bank__echo", json!({"value": cluster.model.request_count()}));
    let events = cluster.model.responding(forever, cluster.api.events(&run)).await;

    assert!(events.result().to_string().contains("rounds"), "{:#}", events.result());
    assert_eq!(cluster.model.request_count(), 3);
    cluster.assert_next_message_works("looper").await;
}

#[tokio::test]
async fn a_run_keeps_the_prompt_that_it_started_with_across_a_takeover() {
    let mut cluster = Cluster::with_runtimes(2).await;
    let (run, call) = cluster.begin_charge("looper").await;
    let spec = json!({"model": "main", "prompt": "Speak like a pirate.", "toolServers": ["bank"]});
    cluster.apply(&resource("Agent", "looper", spec)).await.success();
    cluster.kill_owner().await;
    call.succeed(json!({"receipt": "paid"}));

    let request = cluster.model.request().await;
    assert!(request.node() == "agent" && !request.prompt().contains("pirate"));
    request.answer("Charged.");
    cluster.api.response(&run).await;

    cluster.api.send_to("looper", "Hello.").await;
    let request = cluster.model.request().await;
    assert!(request.node() == "director" && request.prompt().contains("pirate"));
}
