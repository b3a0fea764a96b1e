//! Damaged files, and how the work grows with their size.

use cogwheel_fuzz::assert_linear;

use super::*;

const YAML: &str = r#"apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata: {name: bank}
spec:
  url: "http://bank.example:9000/mcp" # Ours.
  headers: {Authorization: {fromEnv: KEY}}
  tools:
  - &first {name: "get_*", retry: safe, timeoutSeconds: 20}
  - {<<: *first, name: charge, approval: ask}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata: {name: default}
spec:
  model: main
  prompt: |
    Grüße
  examples: [{user: u, plan: {tool_sequence: [{tool: t, args: {n: 1.50}}]}}]
"#;

const MCP_JSON: &str = r#"// Mine
{"mcpServers": {"Dateien (ä)": {"command": "npx", "args": ["-y", 80, "${KEY}", "${A:-b}",], /* Why. */ "env": {"N": "\u00e9"}},
  "web": {"type": "sse", "url": "http://h/${env:KEY}", "disabledTools": ["drop"]}}}"#;

#[test]
fn fuzz_reading_a_file() {
    cogwheel_fuzz::bytes(2000, &[YAML, MCP_JSON], |bytes| match read(bytes) {
        Ok(resources) => {
            // What a client accepts, a server reads the same way.
            for resource in resources {
                assert_eq!(Resource::from_json(&resource.to_json()).unwrap(), resource);
            }
            true
        }
        Err(refusal) => {
            assert!(refusal.to_string().starts_with("a.yaml"), "{refusal}");
            false
        }
    });
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_reading_a_file() {
    let agent = |number| document("Agent", "{model: m}").replace("main", &format!("a{number}")) + "---\n";
    let agents = |count| (0..count).map(agent).collect::<String>();
    assert_linear("resources in a file", 100, agents, |file| _ = read(file.as_str()).unwrap());

    let servers = |count| {
        let servers: Vec<_> = (0..count).map(|number| format!(r#""s{number}": {{"command": "a"}} /* */"#)).collect();
        format!(r#"{{"mcpServers": {{{}}}}}"#, servers.join(",\n"))
    };
    assert_linear("servers in an .mcp.json", 100, servers, |file| _ = read(file.as_str()).unwrap());

    let denials = |count| {
        let tools: Vec<_> = (0..count).map(|number| format!("tool{number}")).collect();
        serde_json::json!({"mcpServers": {"a": {"command": "a", "disabledTools": tools}}}).to_string()
    };
    assert_linear("disabled tools", 3000, denials, |file| _ = refusal(file.as_str()));

    let keys = |count| (0..count).map(|number| format!("key{number}: 1\n")).collect::<String>();
    assert_linear("keys in a mapping", 3000, keys, |file| _ = refusal(file.as_str()));
}
