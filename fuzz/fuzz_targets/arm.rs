//! ARM expressions, as a placement property in a template.
#![no_main]

use quorate_formats::{Source, fabric};
use quorate_fuzz::{exercise_import, path};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|expression: &str| {
    let value = format!("[{expression}]");
    let node_type = json!({"name": "A", "isPrimary": true, "vmInstanceCount": 3, "placementProperties": {"P": value}});
    let template = json!({
        "parameters": {"sizes": {"type": "array", "defaultValue": [5, 3]}},
        "variables": {"names": ["Back", "Front"], "tier": {"name": "gold"}, "loop": value},
        "resources": [{"type": "Microsoft.ServiceFabric/clusters", "name": "c", "properties": {"nodeTypes": [node_type]}}],
    });
    exercise_import(fabric::import(None, &[Source::new(path("template.json"), template.to_string())]));
});
