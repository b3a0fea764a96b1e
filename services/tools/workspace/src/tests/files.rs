use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

#[tokio::test]
async fn a_file_is_read_by_windows_of_lines() {
    let workspace = Workspace::new(&[]).await;
    workspace.put("five", "1\n2\n3\n4\n5");
    let read = |arguments| workspace.call("read_file", arguments);
    assert_eq!(read(json!({"path": workspace.root.join("five")})).await.unwrap(), "1\n2\n3\n4\n5");
    let window = read(json!({"path": "five", "offset": 2, "limit": 2})).await.unwrap();
    assert_eq!(window, "2\n3\n\n[Lines 2 to 3 of 5. Go on with offset 4.]");
    assert_fails(read(json!({"path": "five", "offset": 6})).await, "only 5 lines");
    assert_fails(read(json!({"path": "five", "limit": "2"})).await, "limit: invalid type");

    workspace.put("minified", "é".repeat(100_000) + "\nnext");
    let cut = read(json!({"path": "minified"})).await.unwrap();
    assert!(cut.len() < 70_000 && cut.ends_with("is cut. Lines 1 to 1 of 2. Go on with offset 2.]"));
}

#[tokio::test]
async fn text_reads_alike_however_it_was_saved_and_the_rest_is_refused() {
    let workspace = Workspace::new(&[]).await;
    let read = |path| workspace.call("read_file", json!({"path": path}));
    for saved in
        ["\u{feff}café".into(), utf16("café", u16::to_le_bytes), utf16("café", u16::to_be_bytes), b"caf\xe9".into()]
    {
        workspace.put("menu", saved);
        assert_eq!(read("menu").await.unwrap().lines().next(), Some("café"));
        assert_eq!(workspace.call("grep_files", json!({"pattern": "^café$"})).await.unwrap(), "menu:1:café\n");
    }
    workspace.put("image", b"\x89PNG\0\0");
    nix::unistd::mkfifo(&workspace.root.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::File::create(workspace.root.join("huge")).unwrap().set_len(1 << 30).unwrap();
    for (path, words) in
        [("image", "binary"), ("pipe", "regular"), ("huge", "16 MiB"), (".", "folder"), ("no", "not exist")]
    {
        assert_fails(read(path).await, words);
    }
}

#[tokio::test]
async fn writing_makes_folders_and_keeps_modes_and_links() {
    let workspace = Workspace::new(&[]).await;
    let write = |path, content| workspace.call("write_file", json!({"path": path, "content": content}));
    write("a/b/run", "one\r\n").await.unwrap();
    assert_eq!(workspace.get("a/b/run"), "one\r\n");

    fs::set_permissions(workspace.root.join("a/b/run"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("a/b/run", workspace.root.join("link")).unwrap();
    write("a/../link", "two").await.unwrap();
    assert_eq!(workspace.get("a/b/run"), "two");
    assert_eq!(workspace.root.join("a/b/run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_fails(write("a", "").await, "is a folder");
    assert_fails(write("", "").await, "is a folder");
    assert_eq!(workspace.tree().await, "a/\na/b/\na/b/run\nlink@");
}

#[tokio::test]
async fn a_search_passes_over_what_git_ignores() {
    let workspace = Workspace::new(&[]).await;
    workspace.put(".gitignore", "*.log\r\n/build\r\n");
    workspace.put("src/.gitignore", "!kept.log");
    for path in ["a.log", "build/out", ".git/HEAD", "src/kept.log", "src/lost.log", "src/build/b.py", "z.py"] {
        workspace.put(path, "hay\nNeedle\n");
    }
    let grep = async |arguments| workspace.call("grep_files", arguments).await.unwrap();
    let all = "z.py:2:Needle\nsrc/kept.log:2:Needle\nsrc/build/b.py:2:Needle\n";
    assert_eq!(grep(json!({"pattern": "needle", "ignore_case": true})).await, all);
    assert_eq!(grep(json!({"pattern": "needle"})).await, "[No matches.]\n");
    assert_eq!(grep(json!({"pattern": "N", "path": "src"})).await.lines().count(), 2);
    assert_eq!(grep(json!({"pattern": "N", "path": "a.log"})).await, "a.log:2:Needle\n");
    let first = grep(json!({"pattern": "N", "include": "*.py", "limit": 1})).await;
    assert!(first.starts_with("z.py:2:Needle\n[There are more"), "{first}");
    assert_fails(workspace.call("grep_files", json!({"pattern": "("})).await, "not a regular expression");
}

#[tokio::test]
async fn no_path_or_link_leads_outside() {
    let workspace = Workspace::new(&[]).await;
    let (root, outside) = (&workspace.root, &workspace.outside);
    workspace.put("sub/file", "text\n");
    symlink(outside, root.join("absolute")).unwrap();
    symlink("../../outside", root.join("sub/relative")).unwrap();
    symlink("../outside/secret", root.join("leak")).unwrap();
    symlink("../outside/new", root.join("dangling")).unwrap();
    let before = workspace.tree().await;

    let folders =
        ["../outside", "sub/../../outside", "absolute", "sub/relative", "new/../../outside"].map(PathBuf::from);
    let folders = folders.into_iter().chain([outside.clone(), root.join("../outside")]);
    let paths = folders.flat_map(|folder| [folder.join("secret"), folder.join("new/file"), folder.join(".")]);
    for path in paths.chain(["leak", "dangling"].map(PathBuf::from)) {
        let patch = |body: &str| json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch").replace('%', path.to_str().unwrap())});
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("list_dir", json!({"path": path})),
            ("grep_files", json!({"path": path, "pattern": "."})),
            ("write_file", json!({"path": path, "content": "x"})),
            ("apply_patch", patch("*** Add File: %\n+x")),
            ("apply_patch", patch("*** Update File: %\n+x")),
            ("apply_patch", patch("*** Update File: %\n*** Move to: stolen")),
            ("apply_patch", patch("*** Update File: sub/file\n*** Move to: %")),
            ("apply_patch", patch("*** Delete File: %/../secret")),
        ] {
            assert_fails(workspace.call(tool, arguments).await, "");
        }
    }
    assert_fails(workspace.call("read_file", json!({"path": "leak"})).await, "outside the workspace");
    assert_eq!(workspace.call("grep_files", json!({"pattern": "crown"})).await.unwrap(), "[No matches.]\n");
    assert_eq!(workspace.tree().await, before);
    workspace.assert_outside_is_untouched();
}

#[tokio::test]
async fn each_namespace_user_and_thread_has_its_own_folder() {
    let workspace = Workspace::new(&["--per-thread"]).await;
    let callers =
        [["a", "b", "c"], ["x", "b", "c"], ["a", "x", "c"], ["a", "b", "C"], ["ab", "", "c"], ["a", "b", "../é"]];
    let meta = |[namespace, user, thread]: [&str; 3]| json!({"cogwheel.dev/namespace": namespace, "cogwheel.dev/user": user, "cogwheel.dev/thread": thread});
    for caller in callers {
        assert_fails(workspace.call_with(meta(caller), "read_file", json!({"path": "mine"})).await, "does not exist");
        workspace
            .call_with(meta(caller), "write_file", json!({"path": "mine", "content": caller.join(" ")}))
            .await
            .unwrap();
    }
    assert_eq!(workspace.folders(), callers.len());
    // Folders that exist must be found again by every later version.
    assert_eq!(workspace.get("c-67828f4f00b886c92b0a49b80f76c731/mine"), "a b c");
}
