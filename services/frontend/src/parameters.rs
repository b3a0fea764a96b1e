//! Refuses a query parameter that its route does not have. An ignored filter would list what it was meant to hide,
//! and an ignored `dry_run` would change what it was meant to spare.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, MatchedPath};
use cogwheel_api::Problem;
use cogwheel_api::text::excerpt;
use http::Method;
use http::request::Parts;
use utoipa::openapi::path::{self, ParameterIn, PathItem};
use utoipa::openapi::{OpenApi, RefOr};

use crate::extract::{Auth, Query};
use crate::{Api, openai};

/// The API's parameters are those of its OpenAPI document, so a new route cannot be forgotten.
pub(crate) struct Parameters {
    api: Api,
    by_route: HashMap<String, Vec<Operation>>,
}

struct Operation {
    method: Method,
    names: Vec<String>,
    needs_token: bool,
}

impl Parameters {
    pub(crate) fn of(document: &OpenApi, api: Api) -> Self {
        let by_route = document.paths.paths.iter().map(|(route, item)| (route.clone(), operations(item))).collect();
        Self { api, by_route }
    }

    pub(crate) async fn refuse_unknown(&self, parts: &mut Parts) -> Result<(), Problem> {
        let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        if parts.uri.query().is_none() || route == openai::OTHER_ROUTES {
            return Ok(());
        }
        let method = if parts.method == Method::HEAD { Method::GET } else { parts.method.clone() };
        let path = self.by_route.get(route);
        let operation = path.and_then(|operations| operations.iter().find(|operation| operation.method == method));
        let mut known: Vec<&str> = of_protocol(route).to_vec();
        if let Some(operation) = operation {
            known.extend(operation.names.iter().map(String::as_str));
        }

        let Query::<Vec<(String, String)>>(given) = Query::from_request_parts(parts, &self.api).await?;
        let is_known = |name: &String| match path {
            None => known.iter().any(|known| known.eq_ignore_ascii_case(name)),
            Some(_) => operation.is_none() || known.contains(&name.as_str()),
        };
        let Some((unknown, _)) = given.iter().find(|(name, _)| !is_known(name)) else { return Ok(()) };
        // Where a token is needed, its lack is the first thing to tell.
        if operation.is_some_and(|operation| operation.needs_token) {
            Auth::from_request_parts(parts, &self.api).await?;
        }
        let remedy =
            if known.is_empty() { "It takes none".into() } else { format!("It takes `{}`", known.join("`, `")) };
        Err(Problem::invalid(format!("This route has no parameter `{}`. {remedy}.", excerpt(unknown, 200))))
    }
}

fn operations(item: &PathItem) -> Vec<Operation> {
    let by_method = [
        (Method::GET, &item.get),
        (Method::POST, &item.post),
        (Method::PUT, &item.put),
        (Method::PATCH, &item.patch),
        (Method::DELETE, &item.delete),
    ];
    by_method.into_iter().filter_map(|(method, declared)| Some(Operation::of(method, declared.as_ref()?))).collect()
}

impl Operation {
    fn of(method: Method, declared: &path::Operation) -> Self {
        let names = declared.parameters.iter().flatten().filter_map(|parameter| match parameter {
            RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter.name.clone()),
            _ => None,
        });
        Self { method, names: names.collect(), needs_token: declared.security.is_none() }
    }
}

/// The other protocols are not in the document.
fn of_protocol(route: &str) -> &'static [&'static str] {
    match route {
        "/a2a/inbound" => &["agent"],
        "/v1/responses/{response}" => &["stream", "starting_after", "include", "include[]", "include_obfuscation"],
        "/v1/responses/{response}/input_items" => &["after", "limit", "order", "include", "include[]"],
        _ if route.starts_with("/a2a/agents/") || route.starts_with("/.well-known/") => &["A2A-Version"],
        _ => &[],
    }
}
