//! ARM templates.

use serde_json::json;

use crate::*;

fn managed(variables: &Value, node_type: &Value) -> Source {
    let template = json!({"variables": variables, "resources": [
        {"type": "Microsoft.ServiceFabric/managedClusters", "name": "c", "properties": {"zonalResiliency": "true"},
         "resources": [{"type": "nodeTypes", "name": "Main", "properties": node_type}]}]});
    Source::new("managed.json", template.to_string())
}

fn with_property(variables: &Value, expression: &str) -> Source {
    managed(variables, &json!({"isPrimary": true, "vmInstanceCount": 3, "placementProperties": {"P": expression}}))
}

#[test]
fn a_classic_template_runs_its_loops_and_says_what_it_assumed() {
    let imported = import(&[file(TEMPLATE), file(TEMPLATE_PARAMETERS)]);
    assert_eq!((imported.description.nodes.len(), imported.warnings.len()), (15, 2));
    assert_eq!(
        part(&imported.description, "nodes", "_back_4"),
        json!({"name": "_back_4", "type": "Back", "faultDomain": "fd:/zone2/1", "upgradeDomain": "ud:/zone2/1"})
    );
    assert_eq!(part(&imported.description, "services", "fabric:/System/DnsService")["target"], -1);
    assert_warns(&imported, "the 9 nodes of `back` are assumed to take the fault domains fd:/zone1/0 to fd:/zone3/2");
    assert_eq!(import(&[file(TEMPLATE)]).description.nodes.len(), 8);
}

#[test]
fn a_template_that_contradicts_itself_says_so() {
    for (old, new, expected) in [
        ("\"[parameters('sizes')[copyIndex()]]\"", "6", "a vmInstanceCount of 5 and a scale set capacity of 6"),
        ("Silver", "Platinum", "needs 9 primary nodes, and it has 5"),
        ("\"multipleAvailabilityZones\": true", "\"isStateless\": false", "is false, and its scale set has 3 zones"),
        ("\"[variables('names')[copyIndex()]]\"", "\"Side\"", "the cluster has no node type `Side`"),
    ] {
        assert_warns(&import(&[edited(TEMPLATE, old, new)]), expected);
    }
}

#[test]
fn expressions_have_their_documented_values() {
    let variables = json!({"o": {"List": [1, 2, 3], "lost": "[resourceId('a', 'b')]"},
                           "copy": [{"name": "made", "count": 3, "input": "[mul(copyIndex('made', 1), 10)]"}]});
    for (expression, expected) in [
        ("[concat('it''s ', variables('O').list[1])]", "it's 2"),
        ("[[literal]", "[literal]"),
        ("[format('{0}-{{{1}}}', toUpper('a'), last(variables('made')))]", "A-{30}"),
        ("[if(and(less(1, 2), not(empty('x'))), 'yes', reference('never'))]", "yes"),
        ("[string(mod(div(sub(add(20, 3), 1), 2), 4))]", "3"),
        ("[join(union(split('a,b', ','), createArray('b', 'c')), '+')]", "a+b+c"),
        ("[union(json('{\"a\": {\"b\": 1}}'), createObject('a', createObject('c', 2))).a.b]", "1"),
        ("[padLeft(substring(replace('a-b-c', '-', ''), 1, 2), 4, '0')]", "00bc"),
        ("[max(take(skip(range(5, 10), 2), 3))]", "9"),
        ("[coalesce(tryGet(variables('o'), 'absent'), contains(variables('made'), 20))]", "True"),
    ] {
        let description = import(&[with_property(&variables, expression)]).description;
        assert_eq!(part(&description, "nodeTypes", "Main")["properties"]["P"], expected, "{expression}");
    }
}

#[test]
fn a_needed_value_that_cannot_be_had_is_refused_with_its_cause() {
    let variables = json!({"a": "[variables('b')]", "b": "[variables('a')]"});
    for (expression, expected) in [
        ("[variables('a')]", "`a` is defined through itself"),
        ("[reference('x').y]", "cannot evaluate `reference()`"),
        ("[concat('a']", "its expression is malformed"),
        ("[div(1, 0)]", "divides by zero"),
        (&format!("[{}1{}]", "int(".repeat(10_000), ")".repeat(10_000)), "its expression is malformed"),
    ] {
        assert_refused(&[with_property(&variables, expression)], expected);
    }
    assert_refused(&[managed(&json!({}), &json!({"vmInstanceCount": -1}))], "scales automatically");
    assert_refused(&[managed(&json!({}), &json!({"vmInstanceCount": 4_000_000_000u32}))], "past 100000 nodes");
    assert_refused(&[file(TEMPLATE_PARAMETERS)], "needs its ARM template");
}

#[test]
fn a_managed_node_type_needs_no_cluster_name_and_may_span_lines() {
    let template = r#"{"resources": [
        {"type": "Microsoft.ServiceFabric/managedClusters", "properties": {}},
        {"type": "Microsoft.ServiceFabric/managedClusters/nodeTypes", "condition": "[empty(deployment().name)]",
         "name": "[concat(uniqueString(resourceGroup().id),
                          '/Main')]", "properties": {"isPrimary": true, "vmInstanceCount": 7}}]}"#;
    let imported = import(&[Source::new("t.json", template)]);
    assert_eq!(part(&imported.description, "nodes", "Main_6")["faultDomain"], "fd:/1");
    assert_warns(&imported, "this condition is assumed to hold");
}

#[test]
fn a_template_that_doubles_without_end_is_refused() {
    let mut variables = json!({"v0": "x".repeat(1000)});
    for level in 1..30 {
        variables[format!("v{level}")] = format!("[concat(variables('v{0}'), variables('v{0}'))]", level - 1).into();
    }
    assert_refused(&[with_property(&variables, "[variables('v29')]")], "too many steps");
}

#[test]
fn modules_services_and_application_limits_are_read() {
    let module = json!({"parameters": {"n": {"type": "int"}}, "resources": {
        "app": {"type": "Microsoft.ServiceFabric/clusters/applications", "name": "c/App", "properties":
            {"maximumNodes": 4, "metrics": [{"name": "Disk", "maximumCapacity": 50, "reservationCapacity": 5}]}},
        "off": {"type": "Microsoft.ServiceFabric/clusters/applications/services", "condition": false},
        "on": {"type": "Microsoft.ServiceFabric/clusters/applications/services", "name": "c/App/App~Api", "properties":
            {"serviceKind": "Stateless", "instanceCount": "[parameters('n')]", "partitionDescription": {"names": ["a", "b"]}}}}});
    let outer = json!({"resources": [{"type": "Microsoft.Resources/deployments", "name": "m", "properties":
        {"expressionEvaluationOptions": {"scope": "inner"}, "parameters": {"n": {"value": "[add(1, 2)]"}}, "template": module}}]});
    let description = import(&[file(TEMPLATE), Source::new("app.json", outer.to_string())]).description;
    assert_eq!(
        part(&description, "services", "fabric:/App/Api"),
        json!({"name": "fabric:/App/Api", "kind": "stateless", "target": 3, "application": "fabric:/App",
               "partitions": [{"id": "a"}, {"id": "b"}]})
    );
    assert_eq!(
        part(&description, "applications", "fabric:/App"),
        json!({"name": "fabric:/App", "maximumNodes": 4, "metrics": [{"name": "Disk", "reservation": 5, "nodeCapacity": 50}]})
    );
}
