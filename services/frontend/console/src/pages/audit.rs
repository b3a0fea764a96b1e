//! The namespace's audit log.

use cogwheel_api::ListRequest;
use maud::html;

use super::Shown;
use crate::links;
use crate::views::icons::Icon;
use crate::views::layout::{Page, Section};
use crate::views::parts::{empty, exact, time};
use crate::visit::{Query, Visit};

pub(crate) async fn page(visit: Visit, Query(request): Query<ListRequest>) -> Shown {
    let records = visit.gateway.audit(&visit.caller, request).await?;
    let older = links::with_query("/console/audit", &[("cursor", records.next_cursor.as_deref())]);
    let content = html! {
        @if records.items.is_empty() {
            (empty(Icon::Ledger, "No records yet", html! { "Decisions, changes to resources, sign-ins and erasures appear here." }))
        } @else {
            div.grid tabindex="0" {
                table {
                    thead { tr { th { "When" } th { "Who" } th { "Action" } th { "Target" } th.roomy { "Detail" } } }
                    tbody {
                        @for record in &records.items {
                            tr {
                                td { (time(record.ts)) }
                                td { (exact(&record.identity)) }
                                td { (record.action) }
                                td { code { (exact(&record.target)) } }
                                td.roomy { (exact(record.detail.as_deref().unwrap_or_default())) }
                            }
                        }
                    }
                }
            }
        }
        @if records.next_cursor.is_some() { a.button.earlier href=(older) { "Older records" } }
    };
    Ok(Page::new(Section::Audit, "Audit", content).show(&visit).await)
}
