//! The tools as a model reads of them. This is in every request, so it is short.

use rmcp::model::{MetaObject, Tool, ToolAnnotations, object};
use serde_json::{Value, json};

use crate::shell::Shell;

const APPLY_PATCH: &str = "\
Changes files, all or none. Give about three unchanged lines around each change. The format:
*** Begin Patch
*** Update File: PATH
*** Move to: NEW PATH (optional)
@@ a line somewhere above the change (optional)
 unchanged
-removed
+added
*** Add File: PATH
+line
*** Delete File: PATH
*** End Patch";

pub(crate) fn tools(shell: &Shell) -> Vec<Tool> {
    let string = json!({"type": "string"});
    let count = json!({"type": "integer", "minimum": 1});
    let described = |kind, description| json!({"type": kind, "description": description});
    let reads = ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false);
    let writes = ToolAnnotations::new().read_only(false).destructive(true).open_world(false);

    let read = json!({"path": string, "offset": described("integer", "The first line, from 1"), "limit": count});
    let grep = json!({
        "pattern": described("string", "A regular expression"),
        "path": string,
        "include": described("string", "A glob, such as *.py"),
        "ignore_case": {"type": "boolean"},
        "limit": count,
    });
    let command = json!({
        "command": string,
        "workdir": string,
        "timeout_seconds": {"type": "number", "description": shell.describe_timeout()},
        "write_paths": {
            "type": "array",
            "items": string,
            "description": "Absolute paths outside the workspace that it must write to. A person is asked first",
        },
    });
    vec![
        tool("read_file", "Reads a text file, or `limit` lines of it.", read, &["path"])
            .with_annotations(reads.clone()),
        tool("list_dir", "Lists a folder, `depth` levels down.", json!({"path": string, "depth": count}), &[])
            .with_annotations(reads.clone()),
        tool("grep_files", "Finds lines in the files that git does not ignore.", grep, &["pattern"])
            .with_annotations(reads.clone()),
        tool(
            "write_file",
            "Creates or replaces a file.",
            json!({"path": string, "content": string}),
            &["path", "content"],
        )
        .with_annotations(writes.clone().idempotent(true)),
        tool("apply_patch", APPLY_PATCH, json!({"patch": string}), &["patch"]).with_annotations(writes.clone()),
        tool(
            "shell_command",
            "Runs a command in a sandbox, and gives its exit code and output.",
            command,
            &["command"],
        )
        .with_annotations(writes.open_world(shell.has_network()))
        .with_meta(MetaObject(object(json!({"cogwheel.dev/approval-args": ["write_paths"]})))),
        tool("load_skill", "Gives a skill's instructions.", json!({"name": string}), &["name"])
            .with_annotations(reads.clone()),
        tool("read_instructions", "Gives the AGENTS.md files, the environment and the skills.", json!({}), &[])
            .with_annotations(reads)
            .with_meta(MetaObject(object(json!({"cogwheel.dev/instructions": true})))),
    ]
}

fn tool(name: &'static str, description: &'static str, properties: Value, required: &[&str]) -> Tool {
    Tool::new(name, description, object(json!({"type": "object", "properties": properties, "required": required})))
}
