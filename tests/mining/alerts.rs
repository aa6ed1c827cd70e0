//! Alerts, as mocks of each service on loopback receive them.

use crate::program::{ADDRESS, API, Program, TIMERS, command, refused, refused_command};
use crate::script::{EASY, IMPOSSIBLE, Mood, Script, until};
use crate::verdict::{QUICK, ReportingRigs};
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// It would mention everyone, format text or make a link, on one service or another.
const SLY_NAME: &str = "@everyone```<!channel>&*b*[a](http://b.c)😀";
const SECRET: &str = "s3cretKey";

#[derive(Clone)]
struct Received {
    target: String,
    headers: HashMap<String, String>,
    body: String,
    at: Instant,
}

impl Received {
    fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        self.body.parse().unwrap()
    }
}

#[derive(Default)]
struct MockState {
    /// The status, any further header and the body of each next reply. After those it answers 200.
    replies: VecDeque<(&'static str, &'static str, String)>,
    received: Vec<Received>,
}

struct Mock {
    origin: String,
    state: Arc<Mutex<MockState>>,
}

impl Mock {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<MockState>>::default();
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            listener
                .incoming()
                .for_each(|it| _ = answer(it.unwrap(), &shared))
        });
        Self { origin, state }
    }

    fn will_answer(&self, status: &'static str, header: &'static str, body: impl ToString) {
        let reply = (status, header, body.to_string());
        self.state.lock().unwrap().replies.push_back(reply);
    }

    fn received(&self) -> Vec<Received> {
        self.state.lock().unwrap().received.clone()
    }

    /// Waits for a request whose body has this part.
    #[track_caller]
    fn gets(&self, part: &str) -> Received {
        let find = || {
            self.received()
                .into_iter()
                .find(|it| it.body.contains(part))
        };
        until(|| find().is_some());
        find().unwrap()
    }
}

fn answer(mut stream: TcpStream, state: &Mutex<MockState>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let target = lines
        .next()?
        .strip_prefix("POST ")?
        .replace(" HTTP/1.1", "");
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, it)| (name.to_lowercase(), it.to_owned()))
    };
    let headers: HashMap<_, _> = lines.map_while(header).collect();
    let mut body = vec![0; headers["content-length"].parse().unwrap()];
    reader.read_exact(&mut body).ok()?;
    let mut state = state.lock().unwrap();
    state.received.push(Received {
        target,
        headers,
        body: String::from_utf8(body).unwrap(),
        at: Instant::now(),
    });
    let (status, header, body) = state
        .replies
        .pop_front()
        .unwrap_or(("200 OK", "", "ok".into()));
    let head = format!(
        "HTTP/1.1 {status}\r\n{header}connection: close\r\ncontent-length: {}",
        body.len()
    );
    write!(stream, "{head}\r\n\r\n{body}").ok()
}

#[test]
fn each_service_gets_a_block_in_its_own_form_and_a_rigs_name_stays_text() {
    let node = Script::start(EASY);
    let [discord, slack, telegram, ntfy, other] = [(); 5].map(|()| Mock::start());
    let urls = [
        format!("discord+{}/api/webhooks/1/{SECRET}", discord.origin),
        format!("slack+{}/services/T/B/{SECRET}", slack.origin),
        format!(
            "telegram+{}/bot1:{SECRET}/sendMessage?chat_id=%40farm",
            telegram.origin
        ),
        format!("ntfy+{}/topic", ntfy.origin.replace("//", "//user:pass@")),
        format!("{}/hook", other.origin),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        format!("\u{feff}# alerts\r\n{}\r\n", urls.join("\r\n")),
    )
    .unwrap();
    let flags = format!(
        "--blocks 1 --worker {SLY_NAME} --webhook @{}",
        file.path().display()
    );
    let mut rig = Program::mine(&node.place, &flags);
    let block = rig.block("accepted");
    let text = block["text"].as_str().unwrap();
    let start = format!(
        "{SLY_NAME}: block 2 accepted on regtest, worth 64.0000 coins, found by rig {SLY_NAME}"
    );
    assert!(text.starts_with(&start), "{text}");
    // It exits straight after the block, and that alert must still leave.
    rig.finish();

    let request = discord.gets("accepted");
    assert_eq!(
        request.target,
        format!("/api/webhooks/1/{SECRET}?wait=true")
    );
    assert!(request.headers["user-agent"].starts_with("DiscordBot ("));
    let body = request.json();
    assert_eq!(
        (&body["allowed_mentions"], &body["flags"]),
        (&json!({"parse": []}), &json!(4))
    );
    let content = body["content"].as_str().unwrap();
    let fenced = content
        .strip_prefix("```\n")
        .and_then(|it| it.strip_suffix("\n```"));
    assert!(!fenced.unwrap().contains('`'));

    let body = slack.gets("accepted").json();
    let content = body["text"].as_str().unwrap();
    assert!(content.contains("&lt;!channel&gt;&amp;") && !content.contains(['<', '>']));
    assert!(body["mrkdwn"] == false && body["link_names"].is_null());

    let body = telegram.gets("accepted").json();
    let content = body["text"].as_str().unwrap();
    let whole = json!([{"type": "pre", "offset": 0, "length": content.encode_utf16().count()}]);
    assert_eq!(
        (&body["chat_id"], &body["entities"]),
        (&json!("@farm"), &whole)
    );
    assert!(!content.contains('@') && body["parse_mode"].is_null());

    let request = ntfy.gets("accepted");
    assert!(request.body.contains(text));
    assert_eq!(request.headers["authorization"], "Basic dXNlcjpwYXNz");
    assert!(request.headers.values().all(|it| !it.contains("everyone")));

    assert_eq!(other.gets("accepted").json()["hash"], block["hash"]);
}

#[test]
fn an_alert_is_tried_again_as_late_as_asked_and_its_url_reaches_no_log() {
    let node = Script::absent(IMPOSSIBLE);
    let mock = Mock::start();
    mock.will_answer(
        "429 Too Many Requests",
        "retry-after: 3\r\n",
        "rate_limited",
    );
    mock.will_answer(
        "503 Service Unavailable",
        "",
        format!("/services/{SECRET} is busy"),
    );
    mock.will_answer("200 OK", "", "ok");
    mock.will_answer("404 Not Found", "", format!("no_service {SECRET}"));
    let folder = tempfile::tempdir().unwrap();
    let [log, errors] = ["log", "errors"].map(|name| folder.path().join(name));
    let words = format!(
        "mine -d cpu --intensity 1 --json {TIMERS} {QUICK} --node {} --log-file {} --webhook slack+{}/services/{SECRET}",
        node.place,
        log.display(),
        mock.origin,
    );
    let mut rig = command(&words);
    rig.env("RUST_LOG", "trace")
        .stderr(std::fs::File::create(&errors).unwrap());
    let mut rig = Program::spawn(&mut rig);
    rig.notice("webhook 1 (Slack) is tried again, as it answers 429");
    rig.notice("webhook 1 (Slack) works again");
    node.listen();
    rig.notice("webhook 1 (Slack) has refused an alert: it answers 404 Not Found (no_service");
    rig.stop();

    let [first, second, third, all_clear] = &mock.received()[..] else {
        panic!("a message that is refused for good is not sent again");
    };
    assert!(first.body.contains("not earning") && first.body == third.body);
    assert!(second.at - first.at >= Duration::from_secs(3));
    assert!(all_clear.at - third.at >= Duration::from_secs(1));
    assert!(all_clear.body.contains("is no longer lost"));
    for file in [log, errors] {
        assert!(!std::fs::read_to_string(file).unwrap().contains(SECRET));
    }
}

#[test]
fn two_hundred_rigs_going_dark_are_a_few_lines_and_the_worst_is_urgent() {
    let node = Script::start(IMPOSSIBLE);
    let mock = Mock::start();
    let flags = format!(
        "{API} {QUICK} --timer silent=4000 --webhook ntfy+{}/topic",
        mock.origin
    );
    let (mut relay, url) = Program::relay(&node.place, &flags);
    let rigs = ReportingRigs::start(&url, 200);
    until(|| relay.status()["rigs"].as_array().unwrap().len() == 200);
    drop(rigs);
    mock.gets("more like this");
    until(|| {
        mock.received()
            .iter()
            .any(|it| it.headers["priority"] == "high")
    });
    let lines: usize = mock
        .received()
        .iter()
        .map(|it| it.body.lines().count())
        .sum();
    assert!(lines < 50, "{lines}");
}

#[test]
fn a_test_alert_says_what_became_of_it() {
    let good = Mock::start();
    let bad = Mock::start();
    let folder = tempfile::tempdir().unwrap();
    let heard = folder.path().join("heard");
    for words in ["mine --worker shed", "relay"] {
        let mut test = command(&format!(
            "{words} --test-alert --webhook discord+{}/a",
            good.origin
        ));
        let output = test
            .args(["--on-event", &format!("cat >{heard:?}")])
            .output()
            .unwrap();
        let report = "webhook 1 (Discord) took the alert\nthe --on-event command took the alert\n";
        assert_eq!(
            (output.status.code(), &output.stdout[..]),
            (Some(0), report.as_bytes())
        );
        assert!(
            std::fs::read_to_string(&heard)
                .unwrap()
                .contains("test_alert")
        );
    }
    good.gets("shed: this is a test");
    good.gets("relay on ");

    bad.will_answer(
        "400 Bad Request",
        "",
        json!({"ok": false, "description": "chat not found"}),
    );
    let absent = Script::absent(EASY);
    let telegram = format!("telegram+{}/bot{SECRET}/sendMessage?chat_id=1", bad.origin);
    let words = format!(
        "relay --test-alert --webhook {telegram} --webhook http://{}/{SECRET}",
        absent.place
    );
    let output = command(&words).output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        report.contains("webhook 1 (Telegram) failed: it answers 400 Bad Request (chat not found)")
    );
    assert!(report.contains("webhook 2 (JSON) failed: it cannot be reached"));
    assert!(output.status.code() == Some(1) && !report.contains(SECRET));

    refused("mine --test-alert", "give --webhook or --on-event");
    refused(
        "mine --demo --webhook ntfy.sh/topic",
        "starts with https://",
    );
    let config = folder.path().join("config");
    std::fs::write(&config, "test-alert = true").unwrap();
    refused_command(
        command(&format!("mine --config {}", config.display())),
        "unknown key",
    );
}

#[test]
fn the_command_hears_what_it_always_has_and_now_the_end_of_each_fault() {
    let node = Script::start(IMPOSSIBLE);
    let heard = tempfile::NamedTempFile::new().unwrap();
    let words = format!(
        "mine -d cpu --intensity 1 --json {TIMERS} {ADDRESS} {API} {QUICK} --timer grace=0 --node {}",
        node.place
    );
    let hook = format!("cat >>{:?}", heard.path());
    let mut rig = Program::spawn(command(&words).args(["--on-event", &hook]));
    rig.next("work");
    node.world().mood = Mood::Down;
    rig.alarms("not_earning", "node_lost", "");
    node.world().mood = Mood::Normal;
    rig.clears("node_lost");
    let events = || {
        let text = std::fs::read_to_string(&heard).unwrap();
        let whole_lines = text.lines().filter_map(|line| line.parse::<Value>().ok());
        Vec::from_iter(whole_lines.map(|event| event["event"].as_str().unwrap().to_owned()))
    };
    let wanted = ["node_down", "health", "alarm", "node_up", "all_clear"];
    until(|| {
        wanted
            .iter()
            .all(|name| events().iter().any(|it| it == name))
    });
    assert!(events().iter().all(|name| wanted.contains(&name.as_str())));
}

#[test]
fn a_log_file_that_is_moved_away_is_started_anew() {
    let node = Script::start(IMPOSSIBLE);
    let folder = tempfile::tempdir().unwrap();
    let [log, rotated] = ["log", "log.1"].map(|name| folder.path().join(name));
    let mut rig = Program::mine(&node.place, &format!("--log-file {}", log.display()));
    rig.next("work");
    std::fs::rename(&log, &rotated).unwrap();
    let tip = node.world().rival();
    rig.next_with("work", json!({"parent": tip}));
    assert!(std::fs::read_to_string(log).unwrap().contains(&tip));
    assert!(!std::fs::read_to_string(rotated).unwrap().contains(&tip));
}
