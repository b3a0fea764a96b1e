//! A model's Markdown as HTML that can run no script and load nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};
use url::Url;

/// A figure, and what to show wherever it stands in the text.
pub(crate) struct Mark<'a> {
    pub(crate) text: &'a str,
    pub(crate) markup: Markup,
}

pub(crate) fn render(source: &str, marks: &[Mark]) -> Markup {
    let parser = Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let (mut events, mut open_links, mut in_code) = (Vec::new(), Vec::new(), false);
    let own = |html: String| Event::InlineHtml(html.into());
    for event in TextMergeStream::new(parser) {
        match event {
            Event::Html(text) | Event::InlineHtml(text) => events.push(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => events.push(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::Paragraph)),
            // An image is only linked to: loading it would tell its host whatever the model put in its address.
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                let opening = open_link(&format!("{scheme}{dest_url}")).filter(|_| open_links.is_empty());
                open_links.push(opening.is_some());
                events.extend(opening.map(own));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                events.extend((open_links.pop() == Some(true)).then(|| own("</a>".into())));
            }
            // The page's own headings come first.
            Event::Start(Tag::Heading { level, .. }) => events.push(own(format!("<{}>", lowered(level)))),
            Event::End(TagEnd::Heading(level)) => events.push(own(format!("</{}>", lowered(level)))),
            Event::Start(Tag::Table(_)) => events.extend([own(r#"<div class="grid" tabindex="0">"#.into()), event]),
            Event::End(TagEnd::Table) => events.extend([event, own("</div>".into())]),
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                in_code = matches!(event, Event::Start(_));
                events.push(event);
            }
            Event::Text(text) if !in_code && open_links.is_empty() => events.push(own(marked(&text, marks).0)),
            Event::SoftBreak => events.push(Event::HardBreak),
            other => events.push(other),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    // The security policy forbids the inline styles with which columns are aligned. Text cannot match: its `<` is escaped.
    for cell in ["<th", "<td"] {
        html = html.replace(&format!("{cell} style=\"text-align: "), &format!("{cell} class=\""));
    }
    PreEscaped(html)
}

fn lowered(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 1).unwrap_or(HeadingLevel::H6)
}

fn open_link(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))?;
    let url = html! { (url.as_str()) }.0;
    Some(format!(r#"<a href="{url}" title="{url}" target="_blank" rel="noopener noreferrer nofollow">"#))
}

/// Marks whole figures only: `12` is not marked in `120`, nor in `12.5`.
fn marked(text: &str, marks: &[Mark]) -> Markup {
    let (mut html, mut done) = (String::new(), 0);
    for (at, _) in text.char_indices().filter(|_| !marks.is_empty()) {
        let (before, rest) = text.split_at(at);
        if at < done || goes_on(before.chars().rev()) {
            continue;
        }
        let fits = |mark: &&Mark| rest.strip_prefix(mark.text).is_some_and(|after| !goes_on(after.chars()));
        if let Some(mark) = marks.iter().filter(fits).max_by_key(|mark| mark.text.len()) {
            html += &html! { (&text[done..at]) (mark.markup) }.0;
            done = at + mark.text.len();
        }
    }
    PreEscaped(html + &html! { (&text[done..]) }.0)
}

/// Whether a word or a number goes on in these characters, which lead away from it.
fn goes_on(mut neighbours: impl Iterator<Item = char>) -> bool {
    match neighbours.next() {
        Some('.' | ',') => neighbours.next().is_some_and(|next| next.is_ascii_digit()),
        next => next.is_some_and(|next| next.is_ascii_alphanumeric()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_script_links_stay_text() {
        for (source, expected) in [
            ("<script>x</script>", "<p>&lt;script&gt;x&lt;/script&gt;</p>"),
            ("a <b>b</b>", "<p>a &lt;b&gt;b&lt;/b&gt;</p>"),
            ("[a](javascript:x) [b](JaVa&#9;Script:x) [c](data:text/html,x) [d](/console/sign-out)", "<p>a b c d</p>"),
            ("<javascript:x>", "<p>javascript:x</p>"),
        ] {
            assert_eq!(render(source, &[]).0.trim(), expected);
        }
    }

    #[test]
    fn an_image_is_a_link_and_nothing_has_a_style() {
        let html = render("![chart](https://example.com/a.png?\"b)\n\n|n|\n|-:|\n|1|", &[]).0;
        assert!(html.contains(r#"<a href="https://example.com/a.png?%22b""#) && html.contains(">chart</a>"), "{html}");
        assert!(html.contains(r#"<td class="right">"#) && !html.contains("<img") && !html.contains("style"), "{html}");
    }

    #[test]
    fn only_whole_figures_are_marked() {
        let marks = ["12", "12,900"].map(|text| Mark { text, markup: html! { mark { (text) } } });
        let html = render("12 of 120, 0.12 or 12.5 é **12,900**, `12` & 12.", &marks).0;
        let expected = "<mark>12</mark> of 120, 0.12 or 12.5 é <strong><mark>12,900</mark></strong>, <code>12</code> \
                        &amp; <mark>12</mark>.";
        assert_eq!(html.trim(), format!("<p>{expected}</p>"));
    }
}
