//! The pages and the metrics, with names that would be markup.

use serde_json::json;

use crate::server::Server;
use crate::until;

const NAME: &str = r#""><img src=x onerror=alert(1)>\"#;

const PAGES: [&str; 4] = ["/", "/nodes", "/waiting", "/policies"];

fn hostile() -> Server {
    let config = "
partitions: {'NAME': {exclusive: false, sharing: {module: 'builtin:tenants', config: {loans: [{from: 'NAME'}]}}}}
nodes: [{name: 'NAME', partition: 'NAME', rack: 'NAME', resources: {'NAME': 1}, attributes: {'NAME': 'NAME'}}]
queues: {'NAME': {}}
scheduler: {replan: 10ms}";
    let server = Server::new(&config.replace("NAME", NAME));
    server.submit(json!({"name": NAME, "queue": NAME, "user": NAME, "tasks": [{"name": NAME, "count": 2, "resources": {NAME: 1}}]}));
    until("there is a loan", || server.get("loans")["items"] != json!([]));
    server
}

#[test]
fn names_stay_text_in_pages_and_metrics() {
    let server = hostile();
    for page in PAGES.into_iter().chain(["/nodes?where=%22%3E%3Cimg+src%3Dx"]) {
        let response = server.raw(&format!("GET {page}"), &server.authorization(), "");
        assert!(
            response.starts_with("HTTP/1.1 200") && response.contains("&lt;img src=x"),
            "{response}"
        );
        assert!(
            ["<img", "<script", "http://", "https://"].iter().all(|it| !response.contains(it)),
            "{response}"
        );
    }
    let metrics = server.raw("GET /metrics", &server.authorization(), "");
    let escaped = NAME.replace('\\', r"\\").replace('"', r#"\""#);
    for line in [
        format!(r#"heddle_tasks{{queue="{escaped}",state="borrowed"}} 1"#),
        format!(
            r#"heddle_partition_resources{{partition="{escaped}",resource="{escaped}",kind="lent"}} 1"#
        ),
        r#"heddle_events_total{event="placed"} 1"#.into(),
    ] {
        assert!(metrics.contains(&line), "{line}\n{metrics}");
    }
}

#[test]
fn a_session_opens_the_pages_only_and_ends_with_its_token() {
    let server = Server::new("");
    let sign_in = |token: &str| {
        server.raw(
            "POST /login",
            "Content-Type: application/x-www-form-urlencoded\r\n",
            &format!("token={token}"),
        )
    };
    assert!(sign_in("wrong").starts_with("HTTP/1.1 401"));
    assert!(sign_in(&server.token("a", json!({"role": "attestor"}))).starts_with("HTTP/1.1 403"));
    let token = server.token("second", json!({"role": "admin"}));
    let [first, second] = [(); 2].map(|()| {
        format!(
            "Cookie: {}\r\n",
            sign_in(&token).split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap()
        )
    });
    let status = |line, cookie| server.raw(line, cookie, "")[9..12].to_owned();
    assert_eq!(
        [status("GET /", &first), status("GET /v1/jobs", &first), status("POST /logout", &first)],
        ["200", "401", "303"]
    );
    assert_eq!([status("GET /", &first), status("GET /", &second)], ["401", "200"]);
    server.send("DELETE", "tokens/second", "");
    assert_eq!(status("GET /", &second), "401");
}

/// Signs in, since the cookie ends with the browser, and goes on to a page.
fn browse(server: &Server, login: &str, page: &str) -> String {
    let next = page.replace('%', "%25").replace('?', "%3F");
    crate::browser::open(server.folder.path(), &format!("{login}&next={next}"), &[])
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_makes_no_element_of_a_name() {
    let server = hostile();
    let login =
        format!("{}/login?token={}", server.url(), server.token("v", json!({"role": "viewer"})));
    for page in PAGES {
        let document = browse(&server, &login, page);
        assert!(
            !document.contains(r#"<img src="x""#) && document.contains("&lt;img src=x"),
            "{document}"
        );
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_shows_the_demo() {
    let mut server = Server::prepare("");
    server.flags = vec!["--demo"];
    server.start();
    until("it has loans, waiting and differences", || {
        let is_empty = |target| server.get(target)["items"] == json!([]);
        !is_empty("loans")
            && !is_empty("jobs?waiting=true")
            && server.get("policies/sharing")["shadow"]["differing"] != 0
    });
    let login = server.greeting["dashboard"].as_str().unwrap();
    for (page, words) in [
        ("/", "class=\"bar\""),
        ("/nodes?where=trust.level%3E1", "2 nodes"),
        ("/waiting", "left after"),
        ("/policies", "only the shadow"),
    ] {
        let document = browse(&server, login, page);
        assert!(document.contains(words), "{document}");
    }
}
