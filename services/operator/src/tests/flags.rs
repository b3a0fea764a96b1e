use super::config;
use crate::config::Scope;

#[test]
fn watched_namespaces_become_scopes_that_do_not_overlap() {
    let scopes = |list: &str| config(&[&format!("--watch-namespaces={list}")]).scopes("own");
    let named = |names: &[&str]| Ok(names.iter().map(|name| Scope::Namespace((*name).into())).collect());
    assert_eq!(scopes(""), named(&["own"]));
    assert_eq!(scopes("b, a,b,"), named(&["a", "b"]));
    assert_eq!(scopes("*"), Ok(vec![Scope::Cluster]));
    assert!(scopes("*,a").unwrap_err().0.contains("either it or names"));
    assert!(scopes("My_Team").unwrap_err().0.contains("such as `my-team`"));
}

#[test]
fn empty_variables_mean_nothing_is_set() {
    let installation = config(&["--image=", "--image-pull-secrets="]).installation("own");
    assert_eq!((installation.image, installation.image_pull_secrets), (None, vec![]));
    assert_eq!(installation.proxy_labels["app.kubernetes.io/component"], "mcp-proxy");
}
