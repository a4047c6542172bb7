//! REST replies, one a line: as saved files, and as a live cluster's answers.
#![no_main]

use quorate_formats::Source;
use quorate_formats::fabric::{self, Call, Reply};
use quorate_fuzz::{exercise_import, path, shown};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let calls = [
        ("nodes.json", Call::Nodes),
        ("node-load.json", Call::NodeLoad("n0".into())),
        ("applications.json", Call::Applications),
        ("services.json", Call::Services("fabric:/Shop".into())),
        ("description.json", Call::Description("fabric:/Shop/Cart".into())),
        ("Shop~Cart.partitions.json", Call::Partitions("fabric:/Shop/Cart".into())),
        ("p0.replicas.json", Call::Replicas("p0".into())),
        ("partition-load.json", Call::PartitionLoad("p0".into())),
        ("replica-load.json", Call::ReplicaLoad("p0".into(), "2".into())),
    ];
    let (mut sources, mut replies) = (Vec::new(), Vec::new());
    for ((name, call), line) in calls.into_iter().zip(text.lines()) {
        let source = Source::new(path(name), line);
        replies.extend(shown(Reply::parse(call, source.clone())));
        sources.push(source);
    }
    let of_replicas = shown(Reply::replica_follow_ups(&replies)).unwrap_or_default();
    for reply in &replies {
        let page = shown(reply.continuation()).flatten();
        for call in shown(reply.follow_ups()).unwrap_or_default().iter().chain(&of_replicas) {
            assert!(call.target(page).bytes().all(|byte| byte.is_ascii_graphic()), "a request is not escaped");
        }
    }
    exercise_import(fabric::import(None, &sources));
    exercise_import(fabric::import_replies(replies));
});
