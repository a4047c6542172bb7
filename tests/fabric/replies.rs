//! REST and sfctl replies that were saved as files.

use serde_json::json;

use crate::gateway::{Replies, partition_id, replies};
use crate::*;

/// Each reply under a file name made from its request.
pub(crate) fn saved(replies: &Replies) -> Vec<Source> {
    let name = |path: &str| format!("dump/{}.json", path.replace("/$", "").replace('/', "."));
    replies.iter().map(|(path, reply)| Source::new(name(path), reply.to_string())).collect()
}

fn changed(path: &str, change: impl FnOnce(&mut Value)) -> Vec<Source> {
    let mut replies = replies(2);
    change(replies.get_mut(path).unwrap());
    saved(&replies)
}

fn without(path: &str) -> Vec<Source> {
    let mut replies = replies(2);
    replies.remove(path).unwrap();
    saved(&replies)
}

fn first_replicas() -> String {
    format!("/Partitions/{}/$/GetReplicas", partition_id(0))
}

#[test]
fn sfctl_spelling_gives_the_same_problem() {
    fn respell(value: &Value) -> Value {
        let field = |(key, value): (&String, &Value)| (key[..1].to_lowercase() + &key[1..], respell(value));
        let added = [("additionalProperties".into(), json!({})), ("nodeTags".into(), Value::Null)];
        match value {
            Value::Object(fields) => Value::Object(fields.iter().map(field).chain(added).collect()),
            Value::Array(members) => members.iter().map(respell).collect(),
            Value::Number(number) => number.to_string().into(),
            other => other.clone(),
        }
    }
    let respelt = replies(2).iter().map(|(path, reply)| (path.clone(), respell(reply))).collect();
    assert_eq!(import(&saved(&respelt)).description, import(&saved(&replies(2))).description);
}

#[test]
fn pages_join_and_a_missing_last_page_is_an_error() {
    let mut rest = json!({"ContinuationToken": ""});
    let mut sources = changed("/Nodes", |page| {
        rest["Items"] = page["Items"].as_array_mut().unwrap().split_off(4).into();
        page["ContinuationToken"] = "more".into();
    });
    assert_refused(&sources, "this listing is cut off");
    sources.push(Source::new("nodes-2.json", rest.to_string()));
    assert_eq!(import(&sources).description.nodes.len(), 9);
}

#[test]
fn a_missing_reply_never_makes_a_smaller_cluster() {
    assert_refused(&without(&first_replicas()), "no reply lists the replicas of this partition");
    assert_refused(&without("/Services/Shop~Cart/$/GetDescription"), "its description was not given");
    assert_refused(
        &changed(&first_replicas(), |list| list["Items"][0]["NodeName"] = "gone".into()),
        "not among the nodes",
    );
    let mut sources = without(&first_replicas());
    sources.push(Source::new("replicas.json", replies(2)[&first_replicas()].to_string()));
    assert_refused(&sources, "neither this list nor its path says which partition");
}

#[test]
fn only_running_replicas_count() {
    let imported = import(&changed(&first_replicas(), |list| {
        list["Items"][1]["ReplicaStatus"] = "Down".into();
        list["Items"][2]["ReplicaStatus"] = "InBuild".into();
    }));
    let cart = part(&imported.description, "services", "fabric:/Shop/Cart");
    assert_eq!(cart["partitions"][0]["replicas"], json!([{"node": "back0"}, {"node": "back2"}]));
    assert_warns(&imported, "has replicas that are not ready");
}

#[test]
fn tags_bind_only_where_the_cluster_enables_them() {
    let mut sources = changed("/Services/Shop~Web/$/GetDescription", |description| {
        description["TagsRequiredToRun"] = json!({"Count": 1, "Tags": ["gpu"]});
    });
    assert_warns(&import(&sources), "`NodeTaggingEnabled` is off");
    sources.iter_mut().for_each(|source| source.text = source.text.replace("UseMoveCostReports", "NodeTaggingEnabled"));
    assert_eq!(
        part(&import(&sources).description, "services", "fabric:/Shop/Web")["tagsRequiredToRun"],
        json!(["gpu"])
    );
}

#[test]
fn a_node_list_replaces_a_templates_assumptions() {
    let imported = import(&[file(TEMPLATE), Source::new("nodes.json", replies(1)["/Nodes"].to_string())]);
    assert_eq!((imported.description.nodes.len(), imported.warnings), (9, Vec::new()));
}
