//! Damaged patches, and how the work grows with their size. No file is touched.

use cogwheel_fuzz::assert_linear;

use super::{
    hunks,
    parse::{self, Edit, HunkLine},
};
use crate::Outcome;

/// What the patch's updates make of `content`, and by how many lines they should lengthen it.
fn apply(content: &str, patch: &str) -> Outcome<(String, isize)> {
    let (mut content, mut added) = (content.to_owned(), 0);
    for edit in parse::parse(patch)? {
        if let Edit::Update { hunks, .. } = edit {
            content = hunks::apply(&content, &hunks)?;
            let change = |line: &HunkLine<'_>| match line {
                HunkLine::Add(_) => 1,
                HunkLine::Keep(_) => 0,
                HunkLine::Remove(_) => -1,
            };
            added += hunks.iter().flat_map(|hunk| &hunk.lines).map(change).sum::<isize>();
        }
    }
    Ok((content, added))
}

fn patch(body: &str) -> String {
    format!("*** Begin Patch\n*** Update File: a\n{body}*** End Patch\n")
}

#[test]
fn fuzz_applying_a_patch() {
    const FILE: &str = "mod é {\r\n  fn f\r\n\r\n0\n}\n0\n";
    let samples = [
        patch("*** Move to: b\n@@ mod é\n@@ fn f\n fn f\n\n-0\n+1\n@@\n-0\n*** End of File\n"),
        patch("@@ -1,2 +1,3 @@\n mod é {\n+ß\n*** Add File: c\n+new\n\n*** Delete File: d\n"),
        patch("@@ }\n+after\n\n@@\n+last\n"),
    ];
    cogwheel_fuzz::text(10_000, &samples, |patch| {
        let Ok((content, added)) = apply(FILE, patch) else { return false };
        assert_eq!(Some(content.lines().count()), FILE.lines().count().checked_add_signed(added));
        true
    });
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_applying_a_patch() {
    // Each is a part of the file, and the hunk for it.
    for (what, lines, hunk) in [
        ("exact hunks", "a#\nb\n", "@@\n a#\n-b\n+c\n"),
        ("hunks that lost their indentation", "  a#\n  b\n", "@@\n a#\n-b\n+c\n"),
        ("hunks under part of a line", "fn f#(x)\nb\n", "@@ fn f#(\n-b\n+c\n"),
        ("one hunk of equal lines", "a\n", "-a\n"),
    ] {
        let numbered = |unit: &str, count| (0..count).map(|n: usize| unit.replace('#', &n.to_string())).collect();
        let input = |count| -> (String, String) { (numbered(lines, count), numbered(hunk, count)) };
        assert_linear(what, 300, input, |(file, body)| _ = apply(file, &patch(body)).unwrap());
    }
}
