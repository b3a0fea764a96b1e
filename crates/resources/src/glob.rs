//! Patterns for tool names.

/// Whether all of `name` fits `pattern`, in which `*` is any run of characters and `?` is any one.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    // Only the latest `*` ever needs to take more, which keeps the worst case quadratic.
    let mut latest_star = None;
    loop {
        match pattern.next() {
            Some('*') => latest_star = Some((pattern.clone(), name.clone())),
            wanted => match (wanted, name.next()) {
                (None, None) => return true,
                (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {}
                _ => {
                    let Some((after_star, untaken)) = &mut latest_star else { return false };
                    if untaken.next().is_none() {
                        return false;
                    }
                    (pattern, name) = (after_star.clone(), untaken.clone());
                }
            },
        }
    }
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
