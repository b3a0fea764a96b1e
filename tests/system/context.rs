//! What a model is shown of a thread's past: summaries, excerpts, failures and its own reasoning. The scripted model
//! refuses any request in which a call lacks its one result.

use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::harness::api::column;
use crate::harness::cluster::Cluster;
use crate::harness::model::{Model, Request};
use crate::harness::resources::{AGENTS, PROMPT, bank_spec, charge, model_spec, resource};

const SUMMARY: &str = "In short, there was a charge.";

async fn summary_request(cluster: &Cluster) -> Request {
    let request = cluster.model.request().await;
    assert_eq!(request.node(), "compactor", "{}", request.prompt());
    request
}

/// Sends "continue", and gives what the model was shown.
async fn next_prompt(cluster: &Cluster, agent: &str) -> String {
    let run = cluster.api.send_to(agent, "continue").await;
    let request = cluster.model.request().await;
    let prompt = request.prompt();
    request.answer("Going on.");
    assert_eq!(cluster.api.response(&run).await, "Going on.");
    prompt
}

async fn restart_runtime(cluster: &mut Cluster) {
    cluster.runtimes[0].kill();
    cluster.runtimes[0].start_again().await;
}

#[tokio::test]
async fn a_call_keeps_its_one_result_through_a_kill_a_cancel_and_a_compaction() {
    let mut cluster = Cluster::start().await;
    let api = cluster.api.clone();
    for agent in AGENTS {
        let compact = async || api.post("/api/compact", json!({"thread": agent})).await;
        let (killed, call) = cluster.begin_charge(agent).await;
        assert_eq!(compact().await.problem(409), "thread_busy");
        restart_runtime(&mut cluster).await;
        cluster.finish_charge(&killed, call).await;
        let (cancelled, _call) = cluster.begin_charge(agent).await;
        api.cancel(&cancelled).await;
        for (run, status) in [(killed, "ok"), (cancelled, "cancelled")] {
            assert_eq!(api.events(&run).await.only("tool_result")["status"], status);
        }

        let (state, ()) = tokio::join!(compact(), async {
            let _lost = summary_request(&cluster).await;
            restart_runtime(&mut cluster).await;
            let request = summary_request(&cluster).await;
            assert!(request.prompt().contains("paid-in-full"), "{}", request.prompt());
            request.answer(SUMMARY);
        });

        let roles = column(&state.json()["messages"], "role");
        assert_eq!(roles, ["user", "assistant", "user", "assistant", "system"]);
        restart_runtime(&mut cluster).await;
        let prompt = next_prompt(&cluster, agent).await;
        assert!([PROMPT, SUMMARY, "was cancelled"].iter().all(|kept| prompt.contains(kept)), "{prompt}");
        assert!(!prompt.contains("paid-in-full") && !prompt.contains("compact"), "{prompt}");
    }
    assert_eq!(cluster.bank.count("charge"), 4);
}

#[tokio::test]
async fn a_context_that_the_provider_finds_too_long_is_summarised_and_a_failure_is_explained() {
    let cluster = Cluster::start().await;
    let too_long =
        "This model's maximum context length is 4096 tokens. However, your messages resulted in 5000 tokens.";
    for agent in AGENTS {
        let story = json!({"text": "Once upon a time. ".repeat(50), "agent": agent, "thread": agent});
        cluster.model.answering("Go on.", cluster.api.ask(story)).await;

        let failed = cluster.api.send_to(agent, "And then?").await;
        cluster.model.request().await.refuse(StatusCode::BAD_REQUEST, too_long);
        summary_request(&cluster).await.answer(" ");
        assert_eq!(cluster.api.ended(&failed).await["error"]["code"], "compaction_failed");

        let prompt = next_prompt(&cluster, agent).await;
        assert!(prompt.contains("Once upon a time.") && prompt.contains("could not be summarised"), "{prompt}");

        let run = cluster.api.send_to(agent, "Once more.").await;
        cluster.model.request().await.refuse(StatusCode::BAD_REQUEST, too_long);
        let request = summary_request(&cluster).await;
        assert!(request.prompt().contains("Once upon a time."), "{}", request.prompt());
        request.answer(SUMMARY);
        let request = cluster.model.request().await;
        assert!(request.prompt().contains(SUMMARY) && request.prompt().contains("Once more."), "{}", request.prompt());
        request.answer("The very end.");
        cluster.api.events(&run).await.only("context_optimized");
    }
}

#[tokio::test]
async fn reasoning_data_outlives_a_runtime_and_goes_back_only_to_its_own_provider() {
    let (mut cluster, spare) = (Cluster::start().await, Model::start().await);
    let agent = json!({"model": "main", "fallbackModel": "spare", "graph": "tool-loop", "toolServers": ["bank"]});
    let yaml = resource("Model", "spare", model_spec(&spare)) + &resource("Agent", "looper", agent);
    cluster.apply(&yaml).await.success();
    let details = json!([{"type": "reasoning.encrypted", "index": 0, "data": "sealed+/=\u{0}\u{2028} thought"}]);
    let signature = json!({"google": {"thought_signature": "sealed-signature=="}});
    let assert_returned = |request: &Request| {
        let messages = request.body["messages"].as_array().unwrap();
        let own = messages.iter().find(|message| message["role"] == "assistant").unwrap();
        assert_eq!((&own["reasoning_details"], &own["tool_calls"][0]["extra_content"]), (&details, &signature));
    };

    let run = cluster.api.send_to("looper", "Charge the customer.").await;
    let request = cluster.model.request().await;
    let function = json!({"name": "bank__charge", "arguments": charge().to_string()});
    request.delta(json!({"reasoning_details": details}));
    request.delta(json!({"tool_calls": [{"index": 0, "id": "one", "function": function, "extra_content": signature}]}));
    request.end("tool_calls");
    let call = cluster.bank.call().await;
    restart_runtime(&mut cluster).await;
    call.succeed(json!({"receipt": "paid-in-full"}));

    let request = cluster.model.request().await;
    assert_returned(&request);
    request.refuse(StatusCode::UNAUTHORIZED, "The key has expired.");
    let request = spare.request().await;
    assert!(request.prompt().contains("paid-in-full") && !request.body.to_string().contains("sealed"));
    request.answer("Charged.");
    let events = cluster.api.events(&run).await;
    assert!(events.result()["response"] == "Charged." && !format!("{events:?}").contains("sealed"));

    cluster.api.send_to("looper", "Thanks.").await;
    assert_returned(&cluster.model.request().await);
}

#[tokio::test]
async fn a_result_of_six_megabytes_is_stored_once_and_paged_within_a_small_context_full_of_tools() {
    const CONTEXT_TOKENS: usize = 8192;
    let cluster = Cluster::start().await;
    let mut small = model_spec(&cluster.model);
    small["contextTokens"] = CONTEXT_TOKENS.into();
    let mut yaml = resource("Model", "main", small);
    // Each offers six tools.
    let servers: Vec<_> = (0..9).map(|number| format!("bank{number}")).collect();
    yaml.extend(servers.iter().map(|name| resource("ToolServer", name, bank_spec(&cluster.bank))));
    for (name, graph) in AGENTS.into_iter().zip(["director-drives", "tool-loop"]) {
        yaml += &resource("Agent", name, json!({"model": "main", "graph": graph, "toolServers": servers}));
    }
    cluster.apply(&yaml).await.success();
    let request = async || loop {
        let request = cluster.model.request().await;
        let bytes = request.body["messages"].to_string().len() + request.body["tools"].to_string().len();
        assert!(bytes / 3 <= CONTEXT_TOKENS, "the {} was sent {bytes} bytes", request.node());
        match request.node() {
            "compactor" => request.answer(SUMMARY),
            _ => break request,
        }
    };
    let ask = |request: Request, tool: &str, args: Value| match request.node() {
        "director" => request.plan(json!({"tool_sequence": [{"tool": tool, "args": args}], "continue": true})),
        _ => request.call(tool, args),
    };
    let half = "A line of the ledger.\n".repeat(140_000);

    for agent in AGENTS {
        let run = cluster.api.send_to(agent, "Find the needle.").await;
        let first = request().await;
        assert!(servers.iter().all(|server| first.body.to_string().contains(&format!("{server}__get_rate"))));
        ask(first, "bank8__get_rate", json!({}));
        let text = format!("{half}The needle is blue.\n{half}");
        cluster.bank.call().await.finish(json!({"content": [{"type": "text", "text": text}]}));

        let cut = request().await;
        let prompt = cut.prompt();
        assert!(prompt.contains(&format!("of {}.", text.len())) && !prompt.contains("blue"), "{prompt}");
        assert!(prompt.contains("read_result") && prompt.contains("call-1"), "{prompt}");
        ask(cut, "read_result", json!({"id": "call-1", "offset": half.len()}));
        let page = request().await;
        assert!(page.prompt().contains("The needle is blue."), "{}", page.prompt());
        page.answer("It is blue.");
        assert_eq!(cluster.api.response(&run).await, "It is blue.");

        let run = cluster.api.send_to(agent, "continue").await;
        request().await.answer("Still here.");
        assert_eq!(cluster.api.response(&run).await, "Still here.");
    }
    // One copy for each agent, and besides those only excerpts.
    let stored_lines = cluster.database.dump().await.matches("A line of the ledger.").count();
    assert_eq!(stored_lines / 140_000, 4);
}
