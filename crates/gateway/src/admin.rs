//! Applying, listing and deleting resources. The runtime checks the caller's role and the resources themselves.

use std::sync::atomic::{AtomicUsize, Ordering};

use cogwheel_api::{ApplyReply, ApplyRequest, Caller, Problem, ResourceFilter, ResourceList, limits, wire};
use cogwheel_proto::v1;

use crate::Gateway;

/// Marks resources that came through the API, so that neither the operator nor `dev -f` prunes them.
const MANAGER: &str = "api";

impl Gateway {
    pub async fn apply(&self, caller: &Caller, request: ApplyRequest) -> Result<ApplyReply, Problem> {
        let request = v1::ApplyRequest {
            caller: Some(caller.clone()),
            resources_json: request.resources.iter().map(|resource| resource.get().to_owned()).collect(),
            manager: MANAGER.to_owned(),
            prune: false,
            dry_run: request.dry_run,
            if_versions: request.if_versions.into_iter().collect(),
        };
        let reply = self.call(request, |mut runtime, request| async move { runtime.apply(request).await }).await?;
        Ok(ApplyReply { resources: reply.resources.into_iter().map(wire::applied).collect() })
    }

    pub async fn resources(&self, caller: &Caller, filter: ResourceFilter) -> Result<ResourceList, Problem> {
        let request = v1::ListResourcesRequest {
            caller: Some(caller.clone()),
            kind: limits::optional_name("kind", filter.kind)?,
            name: limits::optional_name("name", filter.name)?,
        };
        let list = self.call(request, |mut runtime, request| async move { runtime.list_resources(request).await });
        Ok(ResourceList { items: list.await?.items.into_iter().map(wire::resource).collect::<Result<_, _>>()? })
    }

    pub async fn delete_resource(&self, caller: &Caller, kind: String, name: String) -> Result<(), Problem> {
        let (kind, name) = (limits::name("kind", kind)?, limits::name("name", name)?);
        let request = v1::DeleteResourceRequest { caller: Some(caller.clone()), kind, name };
        let tries = AtomicUsize::new(0);
        let deleting = self.call(request, |mut runtime, request| {
            tries.fetch_add(1, Ordering::Relaxed);
            async move { runtime.delete_resource(request).await }
        });
        let outcome = deleting.await.map(drop);
        deleted(outcome, tries.load(Ordering::Relaxed))
    }
}

/// A try whose reply was lost may have done the work, which leaves nothing for the next to find.
fn deleted(outcome: Result<(), Problem>, tries: usize) -> Result<(), Problem> {
    match outcome {
        Err(problem) if tries > 1 && problem.code == "resource_not_found" => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repeated_delete_may_find_nothing() {
        let missing = Problem::new(404, "resource_not_found", "");
        assert!(deleted(Err(missing.clone()), 1).is_err());
        assert!(deleted(Err(missing), 2).is_ok());
        assert!(deleted(Err(Problem::new(403, "forbidden", "")), 2).is_err());
    }
}
