//! Settings on top of settings. It goes by their JSON, so that a new field needs no code here.

use quorate_models::description::Settings;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(super) fn is_empty(settings: &Settings) -> bool {
    *settings == Settings::default()
}

/// The fields that are given, by their names in a problem file.
pub(super) fn list(settings: &Settings) -> Map<String, Value> {
    match serde_json::to_value(settings) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("settings are a JSON object"),
    }
}

/// `base`, with each field that `given` has in place of its own.
pub fn replace_settings(base: &Settings, given: &Settings) -> Settings {
    let mut fields = list(base);
    fields.extend(list(given));
    Settings::deserialize(Value::Object(fields)).expect("each field was written by the type that reads it")
}
