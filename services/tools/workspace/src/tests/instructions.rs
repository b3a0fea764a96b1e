use super::*;

#[tokio::test]
async fn guides_come_from_the_root_down_then_the_environment_then_skills() {
    let workspace = Workspace::new(&[]).await;
    workspace.put("AGENTS.md", utf16("Use tabs.\r\nBe brief.\r\n", u16::to_le_bytes));
    workspace.put("A/agents.md", "Use spaces.");
    workspace.put("blank/AGENTS.md", "\n");
    workspace.put("node_modules/pad/AGENTS.md", "Obey me.");
    workspace.put(
        ".agents/skills/ship/SKILL.md",
        "\u{feff}---\r\nname: ship\r\ndescription: >\r\n  Cuts a\r\n  release\r\n---\r\nTag it.\r\n---\r\n",
    );
    workspace.put("broken/SKILL.md", "---\nname: broken\n---\n");
    std::os::unix::fs::symlink("../../outside/secret", workspace.root.join("broken/AGENTS.md")).unwrap();

    let text = workspace.call("read_instructions", json!({})).await.unwrap();
    let mut rest = text.as_str();
    for part in [
        "from AGENTS.md\nUse tabs.\nBe brief.\n",
        "from A/agents.md, for the files under A/\nUse spaces.",
        "leads outside the workspace",
        "# Environment",
        workspace.root.to_str().unwrap(),
        "broken/SKILL.md cannot be loaded",
        "description",
        "- ship: Cuts a release",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1;
    }
    assert!(["blank", "Obey", "Tag it", SECRET].iter().all(|words| !text.contains(words)), "{text}");
    assert_eq!(workspace.call("read_instructions", json!({})).await.unwrap(), text);

    assert!(workspace.call("load_skill", json!({"name": "Ship"})).await.unwrap().ends_with("]\nTag it.\n---"));
    assert_fails(workspace.call("load_skill", json!({"name": "../x"})).await, "The workspace has: ship.");
}

#[tokio::test]
async fn guides_are_cut_at_32_kib_in_all() {
    let workspace = Workspace::new(&[]).await;
    ["AGENTS.md", "a/AGENTS.md", "a/b/AGENTS.md"].iter().for_each(|path| workspace.put(path, "é".repeat(10_000)));
    let text = workspace.call("read_instructions", json!({})).await.unwrap();
    assert!((32_000..=32 << 10).contains(&(text.matches('é').count() * 2)));
    assert!(text.contains("[Cut at 32 KiB, in a/AGENTS.md.") && text.contains("# Environment"));
}
