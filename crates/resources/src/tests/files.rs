use std::fs;

use super::*;
use crate::Spec;

const TWO: &str = "\
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: main
spec:
  provider: local
---
# Nothing here.
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: default
spec:
  model: main
  prompt: |
    Grüße 🦀
    twice
  toolServers:
---
";

#[test]
fn every_way_of_saving_a_file_reads_the_same() {
    let expected = read(TWO).unwrap();
    assert!(
        matches!(&expected[..], [_, Resource { spec: Spec::Agent(agent), .. }] if agent.prompt == "Grüße 🦀\ntwice\n")
    );

    let marked = format!("\u{FEFF}{TWO}");
    let json = serde_json::to_string_pretty(&expected.iter().map(Resource::to_value).collect::<Vec<_>>()).unwrap();
    let variants: [(&str, Vec<u8>); 8] = [
        ("CRLF", TWO.replace('\n', "\r\n").into()),
        ("CR", TWO.replace('\n', "\r").into()),
        ("BOM", marked.clone().into()),
        ("joined files with BOMs", marked.replace("---\napi", "---\n\u{FEFF}api").into()),
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("JSON", json.clone().into()),
        ("JSON with tabs and escapes", json.replace("  ", "\t").replace('🦀', "\\ud83e\\udd80").into()),
    ];
    for (name, bytes) in variants {
        assert_eq!(read(bytes).as_ref(), Ok(&expected), "{name}");
    }
    let unmarked: Vec<_> = TWO.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_holds(&refusal(unmarked), "UTF-16 with a byte order mark");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_remedy() {
    for (right, wrong, message) in [
        ("prompt", "promt", "a.yaml:16: spec.promt: unknown field; did you mean `prompt`?"),
        ("toolServers", "tool_servers", "a.yaml:19: spec.tool_servers: unknown field; did you mean `toolServers`?"),
        ("kind: Agent", "kind: agent", "a.yaml:11: kind: unknown value `agent`; did you mean `Agent`?"),
        ("kind: Agent", "Kind: Agent", "a.yaml:11: Kind: unknown field; did you mean `kind`?"),
        ("local", "OpenAI", "a.yaml:6: spec.provider: unknown value `OpenAI`; did you mean `openai`?"),
        ("local", "bedrock", "a.yaml:6: spec.provider: unknown value `bedrock`; use one of: openai, "),
        ("cogwheel.dev/v1alpha1", "apps/v1", "a.yaml:1: apiVersion: must be `cogwheel.dev/v1alpha1`"),
        ("  provider: local", "  model: x", "a.yaml:5: spec.provider: is missing"),
        ("toolServers:", "toolServers: bank", "a.yaml:19: spec.toolServers: must be a list"),
        ("name: default", "name: My__Agent", "a.yaml:13: metadata.name: `My__Agent` is not a name"),
        ("  toolServers:", "  model: other", "a.yaml:19: `model` is given twice"),
        ("---\n# Nothing here.\n---\n", "", "a.yaml:7: `apiVersion` is given twice; put a line of `---`"),
        ("  provider", "\tprovider", "indent with plain spaces"),
        ("model: main", "model: main: b", "put the value in quotes"),
        ("model: main", "model: !Ref main", "a.yaml:15: YAML tags"),
        ("model: main", "model: {{ name }}", "a.yaml:15: a key must be text"),
        ("apiVersion", "```yaml\napiVersion", "remove the Markdown fence"),
        ("apiVersion: ", "apiVersion:\u{a0}", "no-break space"),
        ("  model: main", "  // why\n  model: main", "start a comment with `#`"),
        ("# Nothing", "\0", "a.yaml:8: is not UTF-8"),
    ] {
        assert_holds(&refusal(TWO.replacen(right, wrong, 1)), message);
    }
    assert_holds(&refusal(*b"# one\n# caf\xE9\n"), "a.yaml:2: is not UTF-8");
    assert_holds(&refusal("# nothing\n---\n"), "a.yaml: holds no resources");
    assert_holds(&refusal(TWO.repeat(2)), "a.yaml:21: Model `main` is already defined at a.yaml:1");
}

#[test]
fn the_field_decides_what_a_bare_word_is() {
    let spec = "{command: [sleep, 1.50, 007, True], env: {PORT: 8080}, expose: yes}";
    let expected = r#"{command: [sleep, "1.50", "007", "True"], env: {PORT: "8080"}, expose: true}"#;
    assert_eq!(resource("ToolServer", spec), resource("ToolServer", expected));
}

#[test]
fn an_example_keeps_every_digit() {
    let plan = "{tool_sequence: [{tool: t, args: {n: 123456789012345678901234567890.10, s: '1', b: true, z: ~}}]}";
    let json = resource("Agent", &format!("{{model: m, examples: [{{user: u, plan: {plan}}}]}}")).to_json();
    let args = r#"{"n":123456789012345678901234567890.10,"s":"1","b":true,"z":null}"#;
    assert_holds(&Resource::from_json(&json).unwrap().to_json(), args);
}

#[test]
fn anchors_and_merges_work() {
    let merged = "{command: [x], tools: [&a {name: a, retry: safe}, {<<: *a, name: b}]}";
    let spelt_out = "{command: [x], tools: [{name: a, retry: safe}, {name: b, retry: safe}]}";
    assert_eq!(resource("ToolServer", merged), resource("ToolServer", spelt_out));
}

#[test]
fn a_document_cannot_grow_without_bound() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    assert_holds(&refusal(format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>())), "too many values");
    assert_holds(&refusal("- ".repeat(10_000)), "nested more than 64 deep");
    assert_holds(&refusal("a: &a [*a]"), "an alias holds itself");
    let prompt = "x".repeat(1 << 20);
    assert_holds(&refusal(document("Agent", &format!("{{model: m, prompt: {prompt}}}"))), "the limit is 1048576");
}

#[test]
fn a_folder_gives_its_visible_resource_files_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().to_owned()];
    let failure = |paths: &[_]| Source::read_all(paths).err().unwrap().to_string();
    assert_holds(&failure(&paths), "holds no .yaml");
    assert_holds(&failure(&[folder.path().join("absent.yaml")]), "absent.yaml: cannot be read");

    fs::write(folder.path().join("b.YML"), document("Model", "{provider: local}")).unwrap();
    fs::write(folder.path().join("a.yaml"), document("Agent", "{model: main}")).unwrap();
    fs::write(folder.path().join("._a.yaml"), "\0").unwrap();
    fs::write(folder.path().join("README.md"), "Not YAML: at: all").unwrap();
    let resources = load(&Source::read_all(&paths).unwrap(), env).unwrap();
    assert_eq!(resources.iter().map(|resource| resource.kind().as_str()).collect::<Vec<_>>(), ["Agent", "Model"]);

    fs::File::create(folder.path().join("huge.yaml")).unwrap().set_len(9 << 20).unwrap();
    assert_holds(&failure(&paths), "huge.yaml: is larger than 8 MiB");
}
