//! Today's date, which every request has, and `current_time`. A request that held the time could not be cached.

use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use crate::content::text::excerpt;
use crate::plugin::{Place, Plugin, Registry, ToolOutput, View};

pub(super) struct Clock;

impl Plugin for Clock {
    fn register(&self, registry: &mut Registry) {
        registry.section(Place::Date, today);
        let timezone =
            json!({"type": "string", "description": "An IANA name such as Europe/Berlin. The default is the user's."});
        let schema = json!({"type": "object", "properties": {"timezone": timezone}});
        registry
            .configurable_tool("current_time", "Gives the current date and time.", schema, current_time)
            .offer_when(|_| true);
    }
}

pub(super) fn today(view: &View<'_>) -> String {
    let zone = own_zone(view);
    let date = now_in(view, zone).map(|now| now.strftime("%A, %Y-%m-%d").to_string());
    date.map(|date| format!("Today is {date}, in the time zone {zone}.")).unwrap_or_default()
}

/// What "last year" and "next year" are.
pub(super) fn neighbouring_years(view: &View<'_>) -> String {
    now_in(view, own_zone(view)).map(|now| format!("{} and {}", now.year() - 1, now.year() + 1)).unwrap_or_default()
}

fn current_time(view: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let zone = args["timezone"].as_str().filter(|name| !name.is_empty()).unwrap_or(own_zone(view));
    let now = now_in(view, zone)?;
    let field = |format| now.strftime(format).to_string();
    Ok(json!({"datetime": field("%Y-%m-%dT%H:%M:%S%:z"), "weekday": field("%A"), "timezone": zone}).into())
}

fn own_zone<'a>(view: &View<'a>) -> &'a str {
    Some(view.run.agent.time_zone.as_str()).filter(|name| !name.is_empty()).unwrap_or("UTC")
}

fn now_in(view: &View<'_>, name: &str) -> Result<ZonedDateTime, String> {
    // The bundled zones, because the engine reads no files and the image has none.
    let zone = if name == "UTC" { Ok(TimeZone::UTC) } else { TimeZoneDatabase::bundled().get(name) };
    let zone = zone
        .map_err(|_| format!("{} is not a time zone. Use an IANA name such as Europe/Berlin.", excerpt(name, 100)))?;
    Ok(Timestamp::from_millisecond(view.now_ms).map_err(|error| error.to_string())?.to_zoned_datetime(zone))
}
