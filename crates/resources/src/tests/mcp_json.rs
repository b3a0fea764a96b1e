use serde_json::{Value, json};

use super::{assert_holds, env, read, refusal};
use crate::{IMPORTED_AS, Resource, Source, load};

fn specs(resources: &[Resource]) -> Value {
    resources.iter().map(|resource| (resource.name(), resource.to_value()["spec"].take())).collect()
}

fn file(server: Value) -> String {
    format!("{:#}", json!({"mcpServers": {"one": server}}))
}

#[test]
fn servers_become_tool_servers_with_valid_names() {
    let servers = json!({"mcpServers": {
        "My_Files (2)": {"command": "npx", "args": ["-y", 8080, "${KEY}"], "env": {"N": 1}, "autoApprove": ["x"]},
        "agent": {"type": "sse", "url": "${BLANK:-http://h}/sse", "headers": {"X-Key": "a ${env:KEY} ${ABSENT:-b}"}},
        "天气": {"serverUrl": "http://h/mcp", "disabledTools": ["drop"], "includeTools": ["drop", "get"]},
        "line": {"command": "uvx server --flag"},
        "path": {"command": "/opt/My Tools/server"},
        "off": {"command": "${ABSENT}", "disabled": true},
        "also-off": {"enabled": false},
    }});
    let resources = read(servers.to_string()).unwrap();
    let rule = |name, approval| json!({"name": name, "approval": approval});
    let expected = json!({
        "my-files-2": {"command": ["npx", "-y", "8080", "hunter2"], "env": {"N": "1"}},
        "agent-server": {"url": "http://h/sse", "headers": {"X-Key": "a hunter2 b"}},
        "server-3": {"url": "http://h/mcp", "tools": [rule("drop", "deny"), rule("get", "allow"), rule("*", "deny")]},
        "line": {"command": ["uvx", "server", "--flag"]},
        "path": {"command": ["/opt/My Tools/server"]},
    });
    assert_eq!(specs(&resources), expected);
    assert_eq!(resources[0].metadata.annotations[IMPORTED_AS], "My_Files (2)");
}

#[test]
fn an_editors_file_is_read_however_it_was_saved() {
    let text = "// Mine\r\n{\r\n\t\"inputs\": [], /* \"servers\":\r\n*/\r\n\t\"servers\": {\r\n\t\t\"one\": {\r\n\
                \t\t\t\"command\":\"${workspaceFolder}${/}run\", // \"it\r\n\
                \t\t\t\"args\": [\"http://h/*\\\"//*/\\\\\", \"\\ud83d\\ude00\\/\",],\r\n\t\t},\r\n\t}\r\n}";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        let resources = load(&[Source::new("/project/.vscode/mcp.json", bytes)], env).unwrap();
        assert_eq!(specs(&resources), json!({"one": {"command": ["/project/run", "http://h/*\"//*/\\", "😀/"]}}));
    }
}

#[test]
fn a_refusal_names_the_line_the_field_and_the_remedy() {
    let cases = [
        (json!({}), "a.yaml:3: mcpServers.one: needs either `command` or `url`"),
        (json!({"command": "a", "url": "http://h"}), "needs either `command` or `url`"),
        (json!({"command": "a", "args": ["${ABSENT}"]}), "a.yaml:6: mcpServers.one.args[0]: the environment variable"),
        (json!({"command": "a", "args": "b c"}), "mcpServers.one.args: must be a list"),
        (json!({"command": "a", "Args": []}), "did you mean `args`?"),
        (json!({"command": "a 'b c'"}), "its arguments in `args`"),
        (json!({"command": "a", "envFile": ".env"}), "envFile: is not read"),
        (json!({"url": "h/mcp?key=${KEY}"}), "a.yaml:4: mcpServers.one.url: must start with http"),
        (json!({"url": "http://h", "headers": {"A": "${input:key}"}}), "only an editor can fill in ${input:key}"),
        (json!({"type": "ws", "url": "ws://h"}), "use stdio, http or sse"),
        (json!({"command": "a", "disabled": true}), "lists no server that is enabled"),
    ];
    for (server, expected) in cases {
        let refusal = refusal(file(server));
        assert_holds(&refusal, expected);
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
    let twins = r#"{"servers": {"a_b": {"command": "a"}, "A-B": {"command": "b"}}}"#;
    assert_holds(&refusal(twins), "`a-b` is already defined");
    assert_holds(&refusal(r#"{"mcpServers": []}"#), "must be a mapping from names to servers");
}

#[test]
fn an_imported_server_has_no_more_rules_than_any_other() {
    let denying = |count| {
        let tools: Vec<_> = (0..count).map(|number: usize| format!("tool{number}")).collect();
        file(json!({"command": "a", "disabledTools": tools}))
    };
    read(denying(1024)).unwrap();
    assert_holds(&refusal(denying(1025)), "the limit is 1024");
}
