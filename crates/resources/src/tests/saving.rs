//! Files as people type them. `files.rs` and `mcp_json.rs` have the encodings.

use super::*;

const YAML: &str = "\
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: notes
spec:
  command:
  - notes
  - /home/Zoë/Bücher
";

const MCP_JSON: &str = r#"{
  "mcpServers": {
    "notes": {
      "type": "stdio",
      "command": "notes",
      "args": ["/home/Zoë/Bücher"]
    }
  }
}
"#;

#[test]
fn spacing_and_encoding_change_nothing_in_any_combination() {
    let utf16 =
        |text: &str, unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let expected = resource("ToolServer", "{command: [notes, /home/Zoë/Bücher]}").spec;
    for file in [YAML, MCP_JSON] {
        for ending in ["\n", "\r\n", "\r", "\n\n", "\r\n\r\n", "  \n", "\t\r\n", "\n  \n"] {
            let text = format!("{ending}{}", file.trim_end().replace('\n', ending));
            let marked = format!("\u{feff}{text}").into_bytes();
            for bytes in [marked, utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.clone().into()] {
                let resources = read(bytes).unwrap_or_else(|error| panic!("{error} in {text:?}"));
                assert!(
                    matches!(&resources[..], [only] if only.name() == "notes" && only.spec == expected),
                    "{text:?}"
                );
            }
        }
    }
}

/// Kubernetes reads the same YAML, and minds the case. So it is refused here too, and never ignored.
#[test]
fn another_letter_case_is_refused_with_the_right_spelling() {
    for (file, right) in
        [(YAML, "metadata"), (YAML, "ToolServer"), (YAML, "command"), (MCP_JSON, "args"), (MCP_JSON, "mcpServers")]
    {
        assert_holds(&refusal(file.replace(right, &right.to_uppercase())), &format!("`{right}`"));
    }
}
