//! Patterns for tool names.

/// Whether all of `name` fits `pattern`, in which `*` is any run of characters and `?` is any one.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    // In `globset`, `?` is one byte, and slashes are special.
    wildmatch::WildMatch::new(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::glob_matches;

    #[test]
    fn a_pattern_must_cover_the_whole_name() {
        for (pattern, name) in [("*", ""), ("get_*", "get_"), ("*_db", "query_db_db"), ("a*b*c", "abbxbc"), ("?", "é")]
        {
            assert!(glob_matches(pattern, name), "{pattern} should match {name}");
        }
        for (pattern, name) in [("get", "get_x"), ("get_*", "forget_x"), ("*_db", "db"), ("?", ""), ("Get", "get")] {
            assert!(!glob_matches(pattern, name), "{pattern} should not match {name}");
        }
    }
}
