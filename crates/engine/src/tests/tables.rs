//! The tables beside an answer.

use super::*;

/// Each one's title and rows.
fn shown(bench: &Bench) -> Vec<(String, Value)> {
    let controls: Vec<Value> =
        bench.conclusion().controls_json.map_or(Vec::new(), |it| serde_json::from_str(&it).unwrap());
    controls.into_iter().map(|table| (table["title"].as_str().unwrap().into(), table["data"].clone())).collect()
}

fn sales() -> Value {
    json!([{"country": "France", "net_change": -40}, {"country": "Spain", "net_change": 2}])
}

#[test]
fn asking_for_a_table_gives_the_sentence_too() {
    let mut bench = Bench::new("director-drives");
    let step = json!({"tool": "bank__look", "title": "Umsatz je Land"});
    bench.say("Which country explains the drop?").reply(json!({"present_as": "table", "tool_sequence": [step]}));
    bench.report(CallStatus::Ok, json!({"columns": ["name", "n"], "rows": [["a|<b>\n", null]]}));
    assert_eq!(bench.reply("France does.").response(), "France does.");
    assert_eq!(shown(&bench), [("Umsatz je Land".into(), json!([{"name": "a|<b>\n", "n": null}]))]);
    bench.assert_snapshot_is_faithful();
}

#[test]
fn records_make_a_titled_table_in_both_graphs_however_they_are_wrapped() {
    let one_each = format!("{:#}\n{:#}", sales()[0], sales()[1]);
    for graph in GRAPHS {
        for (result, title) in [
            (sales().to_string(), "Country, net change"),
            (json!({"result": sales()}).to_string(), "Country, net change"),
            (json!({"total": 2, "sales_by_country": sales()}).to_string(), "Sales by country"),
            (
                json!({"columns": [{"name": "country"}, {"name": "net_change"}], "rows": sales()}).to_string(),
                "Country, net change",
            ),
            (one_each.clone(), "Country, net change"),
        ] {
            let mut bench = Bench::new(graph);
            bench.say("Which?").use_tool("bank__look", json!({})).report(CallStatus::Ok, result);
            assert_eq!(bench.reply("France.").response(), "France.");
            assert_eq!(shown(&bench), [(title.into(), sales())]);
        }
    }
}

#[test]
fn a_field_that_the_first_record_lacks_is_shown_and_a_document_is_not() {
    let table_of = |result: Value| {
        let mut bench = Bench::new("tool-loop");
        shown(bench.say("Which?").use_tool("bank__look", json!({})).report(CallStatus::Ok, result).reply("This."))
    };
    assert_eq!(table_of(json!([{"a": 1}, {"b": 2}]))[0].1, json!([{"a": 1, "b": null}, {"a": null, "b": 2}]));
    assert_eq!(table_of(json!({"regions": [{"sales": sales()}, {"sales": sales()}]})), []);
    assert_eq!(table_of(json!(["a", "b"])), []);
}

#[test]
fn an_answer_keeps_the_rows_of_earlier_rounds() {
    let later = json!([{"country": "Peru", "net_change": 1}, {"country": "Chile", "net_change": 3}]);
    let mut bench = Bench::new("director-drives");
    bench.say("Both years").plan(json!([look("a"), look("b")]));
    bench.report(CallStatus::Ok, sales()).report(CallStatus::Error, "no such table");
    assert!(bench.plan(json!([look("c")])).report(CallStatus::Ok, &later).prompt().contains("France"));
    let expected = [("Country, net change (1)".into(), sales()), ("Country, net change (2)".into(), later.clone())];
    assert_eq!(shown(bench.reply("Here.")), expected);

    let mut bench = Bench::new("tool-loop");
    bench.say("Watch it").use_tool("bank__look", json!({})).report(CallStatus::Ok, sales());
    bench.use_tool("bank__look", json!({})).report(CallStatus::Ok, &later);
    assert_eq!(shown(bench.reply("Here.")), [("Country, net change".into(), later)], "only the latest of one call");
}

#[test]
fn what_was_only_looked_up_on_the_way_is_shown_only_if_a_plan_asks_for_it() {
    let customer = json!({"name": "Ann", "notes": [{"text": "Suspected fraud"}, {"text": "Do not tell her"}]});
    for graph in GRAPHS {
        let mut bench = Bench::new(graph);
        bench.say("Who am I?").use_tool("bank__look", json!({})).report(CallStatus::Ok, &customer);
        assert_eq!(shown(bench.reply("Ann.")), []);
    }
    for (title, tables) in [("", 0), ("Sales", 1)] {
        let mut bench = Bench::new("director-drives");
        bench.say("Refund").plan(json!([{"tool": "bank__look", "title": title}, charge(json!(5))]));
        bench.report(CallStatus::Ok, sales()).report(CallStatus::Denied, "no");
        assert_eq!(shown(bench.reply(json!({"response": "I cannot.", "unable": true}))).len(), tables);
    }
}

#[test]
fn an_agent_can_keep_its_rows_to_itself() {
    for graph in GRAPHS {
        let mut bench = Bench::new(graph);
        bench.agent.hides_tables = true;
        bench.say("Which?").use_tool("bank__look", json!({})).report(CallStatus::Ok, sales());
        assert!(!bench.prompt().contains("as a table"));
        assert_eq!(shown(bench.reply("France.")), []);
    }
}

#[test]
fn a_table_is_written_as_the_api_writes_it() {
    let result = r#"[{"n": 1.10, "city": "K\u00f6ln"}, {"city": {"a": [1]}, "n": 18446744073709551616}]"#;
    let mut bench = Bench::new("tool-loop");
    bench.say("Which?").use_tool("bank__look", json!({})).report(CallStatus::Ok, result).reply("These.");

    let written = bench.conclusion().controls_json.unwrap();
    let rows = r#""data":[{"n":1.10,"city":"Köln"},{"n":18446744073709551616,"city":{"a":[1]}}]"#;
    assert!(written.contains(rows), "{written}");
    let controls: Vec<cogwheel_api::Control> = serde_json::from_str(&written).unwrap();
    assert!(matches!(&controls[..], [cogwheel_api::Control::Table(table)] if !table.call_id.is_empty()));
    assert_eq!(serde_json::to_string(&controls).unwrap(), written);
}
