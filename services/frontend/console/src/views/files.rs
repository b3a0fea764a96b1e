//! What tools returned as files: pictures to look at, and the rest to save.

use cogwheel_api::FileSummary;
use maud::{Markup, html};

use super::icons::Icon;
use super::words::size;

pub(crate) fn list(run_id: &str, files: &[FileSummary]) -> Markup {
    let (pictures, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_picture());
    html! {
        @if !files.is_empty() {
            div.files id={ "files-" (run_id) } {
                @for file in pictures {
                    figure {
                        a href=(file.url) target="_blank" { img src=(file.url) alt=(file.name) loading="lazy"; }
                        figcaption { (link(file)) }
                    }
                }
                p.chips { @for file in others { (link(file)) } }
            }
        }
    }
}

fn link(file: &FileSummary) -> Markup {
    html! { a.chip href=(file.url) download { (Icon::Download) (file.name) ", " (size(file.bytes)) } }
}
