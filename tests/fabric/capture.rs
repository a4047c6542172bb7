//! `capture` against a gateway on loopback.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use quorate::capture::{Options, capture};
use serde_json::json;

use crate::gateway::{partition_id, replies};
use crate::server::{Server, response};
use crate::*;

const OTHER_HOST: &str = "cluster.invalid";

fn healthy(host: &str) -> Server {
    Server::start(host, replies(5), 2, |_, _| None)
}

fn run(options: &Options) -> Imported {
    capture(options, &|_| {}).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_fails(options: &Options, expected: &str) {
    let error = capture(options, &|_| {}).expect_err("the capture succeeded").to_string();
    assert!(error.contains(expected) && !error.contains(SECRET), "{error}");
}

#[test]
fn a_paged_cluster_is_read_whole_with_get_requests() {
    let (server, reports) = (healthy(OTHER_HOST), Mutex::new(Vec::new()));
    let captured = capture(&server.options(), &|progress| reports.lock().unwrap().push(progress)).unwrap();
    let description = &captured.description;
    assert_eq!((description.nodes.len(), description.services.len(), &captured.warnings[..]), (9, 3, &[][..]));
    let states = ["back0", "back4", "back5", "front2"].map(|name| part(description, "nodes", name)["state"].clone());
    assert_eq!(json!(states), json!([null, "paused", "draining", "down"]));
    assert_eq!(part(description, "nodes", "back0")["capacities"], json!({"servicefabric:/_CpuCores": 3_200_000}));
    assert_eq!(
        part(description, "services", "fabric:/Shop/Cart")["partitions"][4],
        json!({"id": partition_id(4), "load": {"Disk": 20}, "primaryLoad": {"Disk": 30},
               "replicas": [{"node": "back1", "primary": true}, {"node": "back0"}, {"node": "back2"}]})
    );
    assert_eq!(part(description, "services", "fabric:/Shop/Web")["package"], "fabric:/Shop/WebPkg");
    assert_eq!(part(description, "applications", "fabric:/Shop")["maximumNodes"], 8);
    let manager = part(description, "services", "fabric:/System/FailoverManagerService");
    assert_eq!((&manager["target"], &manager["constraint"]), (&json!(3), &json!("NodeType == Back")));
    assert!(server.state.requests.lock().unwrap().iter().all(|(line, count)| line.starts_with("GET ") && *count == 1));
    let reports = reports.into_inner().unwrap();
    assert!(reports.iter().any(|last| last.done == reports.len() && last.known == last.done));
}

#[test]
fn saved_replies_give_the_same_problem() {
    assert_eq!(run(&healthy(OTHER_HOST).options()).description, import(&replies::saved(&replies(5))).description);
}

#[test]
fn failures_that_pass_are_retried() {
    let server = Server::start(OTHER_HOST, replies(5), 2, |_, seen| match seen {
        0 => Some(response(503, "", "")),
        1 => Some(response(429, "Retry-After: 0\r\n", "")),
        2 => Some("HTTP/1.1 200 -\r\nContent-Length: 99\r\n\r\n{\"Items\": [".into()),
        3 => Some(String::new()),
        _ => None,
    });
    assert_eq!(run(&server.options()).description, run(&healthy(OTHER_HOST).options()).description);
}

#[test]
fn a_cut_off_listing_is_an_error() {
    for (fault, expected) in [
        (
            response(500, "", r#"{"Error": {"Code": "FABRIC_E_TIMEOUT", "Message": "NEVERSHOWN"}}"#),
            "(FABRIC_E_TIMEOUT)",
        ),
        (response(404, "", ""), "answered 404"),
        (response(204, "", ""), "the reply is empty"),
        (response(200, "", ""), "the reply is empty"),
        (response(200, "", "{}"), "`Items` is missing"),
        (response(200, "", r#"{"Items": [{"NEVERSHOWN"#), "not valid JSON"),
        (response(200, "", r#"{"ContinuationToken": "again", "Items": []}"#), "never end"),
        (response(200, "", r#"{"ContinuationToken": "", "Items": []}"#), "has 5 partitions, and only 2 are listed"),
    ] {
        let is_later_page = |target: &str| target.contains("GetPartitions") && target.contains("ContinuationToken");
        let server =
            Server::start(OTHER_HOST, replies(5), 2, move |target, _| is_later_page(target).then(|| fault.clone()));
        assert_fails(&server.options(), expected);
    }
}

#[test]
fn an_empty_page_in_the_middle_and_a_cluster_without_applications_are_fine() {
    let server = Server::start(OTHER_HOST, replies(1), 2, |target, _| match target {
        "/Nodes?api-version=6.3" => {
            Some(response(200, "", r#"{"ContinuationToken": "fabric:/+%41= &0", "Items": []}"#))
        }
        "/Applications?api-version=6.1" => Some(response(200, "", r#"{"ContinuationToken": "", "Items": []}"#)),
        _ => None,
    });
    let description = run(&server.options()).description;
    assert_eq!((description.nodes.len(), description.services.len()), (9, 1));
}

#[test]
fn slow_replies_are_awaited_a_few_at_a_time() {
    let server = Server::start(OTHER_HOST, replies(5), 100, |_, _| {
        std::thread::sleep(Duration::from_millis(10));
        None
    });
    let mut options = server.options();
    options.concurrency = 3;
    assert_eq!(run(&options).description.nodes.len(), 9);
    assert!((2..=3).contains(&server.state.most_open.load(SeqCst)));
}

#[test]
fn a_reply_that_never_comes_times_out() {
    let server = Server::start(OTHER_HOST, replies(1), 100, |_, _| {
        std::thread::sleep(Duration::from_secs(60));
        None
    });
    let mut options = server.options();
    (options.timeout, options.retries) = (Duration::from_millis(100), 1);
    assert_fails(&options, "within 0.1 s");
}

#[test]
fn only_a_trusted_server_is_asked_anything() {
    let (server, stranger) = (healthy(OTHER_HOST), healthy("127.0.0.1"));
    let trusting = |server: &Server, trusted: Option<PathBuf>| {
        let mut options = server.options();
        options.trusted = trusted;
        options
    };
    assert_fails(&trusting(&server, None), "the cluster's certificate is not trusted");
    assert_fails(&trusting(&server, stranger.options().trusted), "the cluster's certificate is not trusted");
    assert_fails(
        &trusting(&server, Some(server.folder.path().join("issuer.pem"))),
        "the cluster's certificate is not trusted",
    );
    assert!(server.state.requests.lock().unwrap().is_empty());
    assert_eq!(run(&trusting(&stranger, Some(stranger.folder.path().join("issuer.pem")))).description.nodes.len(), 9);
}

#[test]
fn a_missing_or_unusable_identity_is_explained() {
    let (server, other) = (healthy(OTHER_HOST), healthy(OTHER_HOST));
    let changed = |change: &dyn Fn(&mut Options)| {
        let mut options = server.options();
        change(&mut options);
        options
    };
    assert_fails(&changed(&|options| options.certificate = None), "--cert");
    assert_fails(&changed(&|options| options.certificate = options.trusted.clone()), "no unencrypted private key");
    assert_fails(&changed(&|options| options.key = other.options().certificate), "does not belong");
    assert_fails(&changed(&|options| options.certificate = Some(path(CONFIG))), "is neither PEM nor");
    assert_fails(&changed(&|options| options.endpoint = options.endpoint.replace("https", "http")), "need an https://");
    assert_fails(
        &changed(&|options| options.endpoint = options.endpoint.replace("//", "//me:NEVERSHOWN@")),
        "a password",
    );
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = healthy(OTHER_HOST);
    let location = format!("Location: {}/Nodes?api-version=6.3\r\n", elsewhere.options().endpoint);
    let server = Server::start(OTHER_HOST, replies(1), 100, move |_, _| Some(response(307, &location, "")));
    assert_fails(&server.options(), "redirects are not followed");
    assert!(elsewhere.state.requests.lock().unwrap().is_empty());
}

#[test]
fn the_command_ignores_proxies_and_keeps_its_output_on_failure() {
    let (server, proxy) = (healthy(OTHER_HOST), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let command = |trusted: &str| {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_quorate"));
        command.current_dir(server.folder.path()).env_remove("NO_PROXY").env_remove("no_proxy");
        command.env("ALL_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
        command.args(["capture", "--endpoint", &format!("{}/Explorer/index.html", server.options().endpoint)]);
        command.args(["--cert", "client.pem", "--ca", trusted, "-o", "problem.json"]).assert()
    };
    assert!(!format!("{:?}", command("cluster.pem").success().get_output()).contains(SECRET));
    command("issuer.pem").code(2);
    let written = std::fs::read_to_string(server.folder.path().join("problem.json")).unwrap();
    assert!(!written.contains(SECRET));
    assert_eq!(quorate::load_text(&written).unwrap().problem.partitions.len(), 7);
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn a_gateway_that_gives_no_replicas_load_is_still_captured() {
    let whole = run(&healthy(OTHER_HOST).options()).description;
    for fault in
        [response(404, "", ""), response(501, "", ""), response(200, "", "{}"), response(403, "", ""), String::new()]
    {
        let server = Server::start(OTHER_HOST, replies(5), 2, move |target, _| {
            target.contains("/GetReplicas/").then(|| fault.clone())
        });
        let captured = run(&server.options());
        assert_eq!(captured.description, whole);
        assert_warns(&captured, "no reply gives each replica's own load");
    }
}

#[test]
fn replicas_are_asked_for_their_loads_only_where_any_was_reported() {
    let mut all = replies(2);
    let undated = json!([{"Name": "Disk", "Value": "1", "LastReportedUtc": "0001-01-01T00:00:00.000Z"}]);
    all.insert(
        format!("/Partitions/{}/$/GetLoadInformation", partition_id(0)),
        json!({"PrimaryLoadMetricReports": undated}),
    );
    let server = Server::start(OTHER_HOST, all, 2, |_, _| None);
    run(&server.options());
    let requests = server.state.requests.lock().unwrap();
    let asked = |index| {
        requests.keys().filter(|line| line.contains(&format!("{}/$/GetReplicas/", partition_id(index)))).count()
    };
    assert_eq!([asked(0), asked(1)], [0, 2]);
}

#[test]
fn a_disabled_service_is_not_asked_about() {
    let mut all = replies(1);
    all.get_mut("/Applications/Shop/$/GetServices").unwrap()["Items"][1]["ServiceStatus"] = "Disabled".into();
    all.retain(|path, _| !path.contains("Shop~Web"));
    assert_eq!(run(&Server::start(OTHER_HOST, all, 1, |_, _| None).options()).description.services.len(), 2);
}

#[test]
fn windows_authentication_is_named() {
    let server =
        Server::start(OTHER_HOST, replies(1), 2, |_, _| Some(response(401, "WWW-Authenticate: Negotiate\r\n", "")));
    assert_fails(&server.options(), "Invoke-WebRequest -UseDefaultCredentials");
}
