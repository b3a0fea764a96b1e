//! Recognises a CAPTCHA that is waiting for a person. A badge, a script or a text about CAPTCHAs is not one.

use serde::Serialize;

use super::{Element, Page};

/// Parts of the addresses of each provider's frames.
const PROVIDERS: [(&str, &str); 6] = [
    ("/recaptcha/", "reCAPTCHA"),
    ("hcaptcha.com/", "hCaptcha"),
    ("challenges.cloudflare.com/", "Turnstile"),
    ("arkoselabs.com/", "Arkose"),
    ("captcha-delivery.com/", "DataDome"),
    ("geetest.com/", "GeeTest"),
];

const DEMANDS: [&str; 9] = [
    "not a robot",
    "you are human",
    "you're human",
    "you are a human",
    "i am human",
    "select all images",
    "select all squares",
    "characters you see",
    "complete the security check",
];

const TITLES: [&str; 4] = ["just a moment", "attention required", "security check", "robot check"];

#[derive(Debug, Default, Serialize)]
pub(crate) struct Challenge {
    /// From 0 to 1.
    pub confidence: f64,
    pub evidence: Vec<String>,
}

impl Challenge {
    pub(crate) fn on(page: &Page) -> Self {
        // A widget stays on its page after it has been answered.
        if page.challenge_answered {
            return Self::default();
        }
        let mut signs: Vec<_> = page.elements.iter().filter_map(sign).collect();
        if mentions(&page.title, &TITLES) {
            signs.push((0.5, "the title of a challenge page".to_owned()));
        }
        signs.sort_by(|a, b| a.1.cmp(&b.1));
        signs.dedup();
        let doubt: f64 = signs.iter().map(|(weight, _)| 1.0 - weight).product();
        let confidence = ((1.0 - doubt) * 100.0).round() / 100.0;
        Self { confidence, evidence: signs.into_iter().map(|(_, sign)| sign).collect() }
    }
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn sign(element: &Element) -> Option<(f64, String)> {
    let is_demand = || element.text.len() < 200 && mentions(&element.text, &DEMANDS);
    let is_named = || mentions(element.name(), &["captcha"]);
    match element.role.as_str() {
        "iframe" => {
            let ([x, y, width, height], address) = (element.bbox, element.href.as_deref().unwrap_or_default());
            // Providers park a puzzle far off the page until it is needed.
            if address.contains("size=invisible") || width < 100 || height < 40 || x.min(y) < -5000 {
                return None;
            }
            match PROVIDERS.iter().find(|(part, _)| address.contains(part)) {
                Some((_, provider)) => Some((0.9, format!("a {provider} frame"))),
                None => is_named().then(|| (0.8, "a frame that is named as a CAPTCHA".to_owned())),
            }
        }
        "textbox" if is_named() || is_demand() => {
            let is_empty = element.value.as_deref().is_none_or(str::is_empty);
            is_empty.then(|| (0.8, "a field for a CAPTCHA's answer".to_owned()))
        }
        "checkbox" | "button" if element.checked != Some(true) && is_demand() => {
            Some((0.8, "a control to prove that one is human".to_owned()))
        }
        "text" | "heading" | "alert" if is_demand() => Some((0.5, "a demand to prove that one is human".to_owned())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn frame(address: &str, bbox: [i64; 4]) -> Value {
        json!({"role": "iframe", "text": "reCAPTCHA", "href": address, "bbox": bbox, "group": true})
    }

    #[test]
    fn only_an_interactive_challenge_is_likely() {
        let anchor = "https://www.google.com/recaptcha/api2/anchor?size=";
        let demand = json!({"role": "text", "text": "Verify you are human"});
        for (elements, expected) in [
            (json!([frame(&format!("{anchor}normal"), [0, 0, 304, 78])]), 0.9),
            (json!([frame(&format!("{anchor}invisible"), [0, 0, 256, 60])]), 0.0),
            (json!([frame("https://www.google.com/recaptcha/api2/bframe", [0, -9999, 400, 580])]), 0.0),
            (json!([{"role": "text", "text": "This site is protected by reCAPTCHA."}]), 0.0),
            (json!([demand, demand, demand]), 0.5),
            (json!([demand, {"role": "checkbox", "text": "I'm not a robot", "checked": false}]), 0.9),
            (json!([{"role": "textbox", "text": "Captcha", "value": ""}]), 0.8),
            (json!([{"role": "textbox", "text": "Captcha", "value": "x7Kq"}]), 0.0),
        ] {
            assert_eq!(Challenge::on(&Page::of(elements.clone())).confidence, expected, "{elements}");
        }
    }

    #[test]
    fn an_answered_widget_is_no_challenge() {
        let page = Page::of(json!([frame("https://newassets.hcaptcha.com/captcha", [0, 0, 304, 78])]));
        assert_eq!(Challenge::on(&page).evidence, ["a hCaptcha frame"]);
        assert_eq!(Challenge::on(&Page { challenge_answered: true, ..page }).confidence, 0.0);
    }
}
