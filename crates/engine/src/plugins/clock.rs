//! `current_time`. The prompt holds no date, so that it stays the same and can be cached.

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde_json::{Value, json};

use crate::plugin::{Plugin, Registry, ToolOutput, View};
use crate::text::excerpt;

pub(super) struct Clock;

impl Plugin for Clock {
    fn register(&self, registry: &mut Registry) {
        let timezone =
            json!({"type": "string", "description": "An IANA name such as Europe/Berlin. The default is UTC."});
        let schema = json!({"type": "object", "properties": {"timezone": timezone}});
        registry
            .configurable_tool("current_time", "Gives the current date and time.", schema, current_time)
            .offer_when(|_| true);
    }
}

fn current_time(view: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let name = args["timezone"].as_str().filter(|name| !name.is_empty()).unwrap_or("UTC");
    // The bundled zones, because the engine reads no files and the image has none.
    let zone = if name == "UTC" { Ok(TimeZone::UTC) } else { TimeZoneDatabase::bundled().get(name) };
    let zone = zone
        .map_err(|_| format!("{} is not a time zone. Use an IANA name such as Europe/Berlin.", excerpt(name, 100)))?;
    let now = Timestamp::from_millisecond(view.now_ms).map_err(|error| error.to_string())?.to_zoned_datetime(zone);
    let field = |format| now.strftime(format).to_string();
    Ok(json!({"datetime": field("%Y-%m-%dT%H:%M:%S%:z"), "weekday": field("%A"), "timezone": name}).into())
}
