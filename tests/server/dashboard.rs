//! The pages and the metrics, with names that would be markup.

use serde_json::json;

use crate::browser::Browser;
use crate::server::Server;
use crate::{LENDING, job, until};

const NAME: &str = r#""><img src=x onerror=alert(1)>\"#;

/// Each has the name on it.
fn pages() -> Vec<String> {
    let escaped = String::from_iter(NAME.bytes().map(|byte| format!("%{byte:02X}")));
    let plain = ["/", "/jobs", "/nodes", "/waiting", "/usage", "/policies", "/search?q=img"];
    let named =
        ["/job?name", "/node?name", "/?partition", "/evictions?q", "/nodes?where", "/jobs?queue"];
    plain
        .map(String::from)
        .into_iter()
        .chain(named.map(|start| format!("{start}={escaped}")))
        .collect()
}

fn page(server: &Server, token: &str, path: &str) -> String {
    server.raw(&format!("GET {path}"), &format!("Authorization: Bearer {token}\r\n"), "")
}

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
    for page in pages() {
        let response = server.raw(&format!("GET {page}"), &server.authorization(), "");
        assert!(
            response.starts_with("HTTP/1.1 200") && response.contains("&lt;img src=x"),
            "{response}"
        );
        let response = response.replacen(r#"<script type="module" src="/refresh.js">"#, "", 1);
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

#[test]
fn signing_in_leads_to_no_other_server_and_each_server_has_its_own_cookie() {
    let sign_in = |server: &Server, next: &str| {
        let token = server.read("data/admin.token");
        server.raw(&format!("GET /login?token={}&next={next}", token.trim()), "", "")
    };
    let servers = [Server::new(""), Server::new("")];
    assert!(sign_in(&servers[0], "/job%3Fname%3Da").contains("location: /job?name=a\r\n"));
    for elsewhere in ["//example.org", "/%5Cexample.org", "https://example.org", "/%09/example.org"]
    {
        assert!(sign_in(&servers[0], elsewhere).contains("location: /\r\n"), "{elsewhere}");
    }
    let [one, other] = servers.each_ref().map(|server| {
        let response = sign_in(server, "/");
        response.split("set-cookie: ").nth(1).unwrap().split('=').next().unwrap().to_owned()
    });
    assert_ne!(one, other);
}

#[test]
fn a_wrong_address_and_a_page_past_the_end_say_what_is_so() {
    let server = Server::new("");
    server.submit(job("waits", "default", 1));
    let token = server.read("data/admin.token");
    for (path, status, words) in [
        ("/nowhere", "404", "there is no page `/nowhere`"),
        ("/job", "400", "missing field `name`"),
        ("/job?name=nobody", "404", "there is no job `nobody`"),
        ("/jobs?state=odd", "400", "`state` is one of"),
        ("/evictions?after=x", "400", "no number"),
        ("/usage?period=year", "400", "`period` is hour, day or month"),
        ("/waiting?after=zzz", "200", "1 job waits. They are on earlier pages."),
    ] {
        let response = page(&server, token.trim(), path);
        assert!(
            &response[9..12] == status && response.contains("<nav>") && response.contains(words),
            "{response}"
        );
    }
    assert!(page(&server, token.trim(), "/v1/nowhere").contains(r#"{"code":"not-found""#));
}

#[test]
fn versions_show_their_whole_configs_and_a_rollback() {
    let server = Server::new(LENDING);
    for last in ["1m", "2m"] {
        let mut loans = vec![json!({"from": "pool", "grace": "30s"}); 30];
        loans.push(json!({"from": "pool", "grace": last}));
        server.send(
            "PUT",
            "policies/sharing",
            json!({"module": "builtin:tenants", "config": {"loans": loans}}),
        );
    }
    server.send("POST", "policies/sharing/rollback", "");
    assert_eq!(server.get("policies/sharing")["live"]["restores"], 2);
    let response = page(&server, server.read("data/admin.token").trim(), "/policies");
    for words in ["rolled back to 2", "config.loans.30.grace", "&quot;2m&quot;}]}", "…"] {
        assert!(response.contains(words), "{words}: {response}");
    }
}

#[test]
fn no_page_tells_a_submitter_or_an_owner_of_anothers_work() {
    let server = Server::new(
        "
partitions: {pool: {exclusive: false}}
nodes: [{name: secret-node, resources: {cpu: 1}}, {name: lent, partition: pool, resources: {cpu: 2}}]
queues: {default: {}, secret-queue: {}}
scheduler: {replan: 10ms}
server: {release-timeout: 0s}
policies: {sharing: {module: 'builtin:yarn', config: {wait: 0s, grace: 0s}}}",
    );
    for (name, count) in [("secret-ended", 1), ("secret-job", 4)] {
        let task = json!({"name": "secret-task", "count": count, "resources": {"cpu": 1}});
        server.submit(
            json!({"name": name, "user": "secret-user", "queue": "secret-queue", "tasks": [task]}),
        );
    }
    server.send("DELETE", "jobs/secret-ended", "");
    until("there are loans", || server.get("jobs/secret-job")["running"] == 3);
    let mut own = job("own", "pool", 1);
    own["user"] = "ada".into();
    server.submit(own);
    server.await_tasks("own", "running");

    let admin = server.read("data/admin.token");
    let roles = [
        json!({"role": "owner", "partition": "pool"}),
        json!({"role": "submitter", "user": "ada", "queues": ["*"]}),
    ];
    let tokens = [0, 1].map(|number| server.token(&number.to_string(), roles[number].clone()));
    let lists = [
        "/",
        "/jobs",
        "/jobs?state=ended",
        "/waiting",
        "/evictions",
        "/nodes",
        "/node?name=lent",
        "/usage",
        "/search?q=ecret",
    ];
    for path in lists {
        assert!(page(&server, admin.trim(), path).contains("secret"), "{path}");
        for token in &tokens {
            assert!(!page(&server, token, path).contains("secret"), "{path}");
        }
    }
    for token in &tokens {
        for path in ["/job?name=secret-job", "/job?name=secret-ended", "/node?name=secret-node"] {
            assert!(page(&server, token, path).starts_with("HTTP/1.1 404"), "{path}");
        }
        assert!(page(&server, token, "/job?name=own").contains("Where it runs"));
        assert!(page(&server, token, "/evictions?user=secret-user").contains("There is none"));
    }
    let probe = "/nodes?where=count(job/secret-job/secret-task,node)%3E0";
    assert!(page(&server, admin.trim(), probe).contains("lent"));
    assert!(page(&server, &tokens[0], probe).contains("tells of others"));
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_makes_no_element_of_a_name() {
    let (server, mut browser) = (hostile(), Browser::start());
    browser.open(&format!(
        "{}/login?token={}",
        server.url(),
        server.token("v", json!({"role": "viewer"}))
    ));
    for page in pages() {
        browser.open(&format!("{}{page}", server.url()));
        assert_eq!(browser.evaluate("document.images.length"), 0, "{page}");
    }
    browser.click(NAME);
    browser.expect(&format!("Job {NAME}"));
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_shows_the_demo() {
    let mut server = Server::prepare("");
    server.flags = vec!["--demo"];
    server.start();
    let mut browser = Browser::start();
    browser.open(server.greeting["dashboard"].as_str().unwrap());
    for (page, words) in [
        ("/", "Loans lender borrower"),
        ("/nodes?where=trust.level%3E1", "2 nodes"),
        ("/waiting", "Waiting for"),
        ("/policies", "only the shadow"),
    ] {
        // The demo's load is random, so loans and waiting jobs come and go.
        until(&format!("{page} shows `{words}`"), || {
            browser.open(&format!("{}{page}", server.url()));
            browser.text().contains(words)
        });
    }
    browser.check_looks("demo-policies");
}

#[test]
fn the_links_between_a_lists_pages_keep_its_filter() {
    let server = Server::new("nodes: [{name: n, count: 120, resources: {cpu: 9}}]");
    server.submit(job("wide", "default", 600));
    for number in 0..120 {
        server.submit(job(&format!("j{number}"), "default", 1));
    }
    let token = server.read("data/admin.token");
    let link = |html: &str, text: &str| {
        let (before, _) = html.split_once(&format!("\">{text}</a>"))?;
        Some(before.rsplit('"').next()?.replace("&amp;", "&"))
    };
    for path in ["/jobs?q=j", "/nodes?q=n", "/job?name=wide"] {
        let first = page(&server, token.trim(), path);
        assert_eq!(link(&first, "First page"), None, "{path}");
        let next = link(&first, "Next page").expect(path);
        assert!(next.starts_with(&format!("{path}&")), "{next}");
        assert_eq!(link(&page(&server, token.trim(), &next), "First page").unwrap(), path);
    }
}
