//! A tool chooses its files' names, and they end up in headers, terminals and folders.

use crate::invisible::{Piece, pieces};

const MAX_BYTES: usize = 120;
const MAX_EXTENSION_BYTES: usize = 16;

/// `name` as one visible, ordinary file in any system's folder. It is empty if nothing of it is left.
pub fn safe_file_name(name: &str) -> String {
    let legible = pieces(name.rsplit(['/', '\\']).next().unwrap_or_default()).into_iter().map(|piece| match piece {
        Piece::Legible(text) => text.replace(|it: char| it.is_control() || r#"<>:"|?*"#.contains(it), "_"),
        Piece::Invisible(_) => "_".into(),
    });
    let name: String = legible.collect();
    // A leading dot would hide it, as configuration hides, and a dash would make it a command's flag.
    let is_padding = |it: char| it == '.' || it.is_whitespace();
    let name = name.trim_start_matches(|it| it == '-' || is_padding(it)).trim_end_matches(is_padding);
    if name.len() <= MAX_BYTES {
        return name.to_owned();
    }
    let extension = name.rfind('.').map(|dot| &name[dot..]).filter(|it| it.len() <= MAX_EXTENSION_BYTES).unwrap_or("");
    format!("{}{extension}", &name[..name.floor_char_boundary(MAX_BYTES - extension.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_letters_and_loses_its_powers() {
        for (given, safe) in [
            ("Größe 2027 (ü).pdf", "Größe 2027 (ü).pdf"),
            ("../../etc/passwd", "passwd"),
            (r"C:\Users\a.txt", "a.txt"),
            (".bashrc", "bashrc"),
            ("--force", "force"),
            ("..", ""),
            ("a\"\r\nSet-Cookie: b.txt", "a___Set-Cookie_ b.txt"),
            ("photo\u{202e}gpj.exe", "photo_gpj.exe"),
            ("\u{1b}[2Jreport", "_[2Jreport"),
        ] {
            assert_eq!(safe_file_name(given), safe);
        }
        assert_eq!(safe_file_name(&("é".repeat(99) + ".xlsx")), "é".repeat(57) + ".xlsx");
    }
}
