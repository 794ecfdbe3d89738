//! Each limit, from just below and just above, under a cap on memory and processor time.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::{Ended, Project, Reply, Server, outcomes, text};

pub const MIB: usize = 1 << 20;

#[track_caller]
pub fn capped(project: &Project, line: &str) -> Ended {
    project.shell(&format!("ulimit -d 1000000 && ulimit -t 120 && exec \"$0\" {line}"))
}

/// The first item is just within the limit, and the second just past it.
#[track_caller]
fn only_the_second_is_refused(project: Project, reason: &str, limit: &str) {
    let project = project.items(2);
    capped(&project, "run task.toml").exits(3);
    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["VERIFIED", reason], "{rows:#?}");
    assert!(text(&rows[1]["detail"]).contains(limit), "{}", rows[1]);
    capped(&project, "resume").exits(3);
}

fn fetching(rest: &str) -> String {
    format!("[[stage]]\nname = 'page'\nhttp.url = '{{{{ vars.api }}}}/{{{{ item.id }}}}'\n{rest}")
}

fn gzipped(bytes: &[u8]) -> Reply {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    Reply::of("text/plain", packer.finish().unwrap()).header("content-encoding", "gzip")
}

#[test]
fn a_reply_may_unpack_to_32_mib() {
    let server = Server::start(|request| gzipped(&vec![b' '; 32 * MIB + request.number() - 1]));
    let project = Project::calling(
        &server,
        &format!("constraints.timeout = '5m'\n{}", fetching("checks.ok = 'page.status == 200'")),
    );
    only_the_second_is_refused(project, "constraint", "32 MiB");
}

/// Gives each connection to `answer` on a thread of its own, for replies that `Server` cannot make.
fn raw_server(answer: impl Fn(TcpStream) + Copy + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || answer(stream));
        }
    });
    address
}

/// A server whose reply to `/2` goes on until the client leaves.
fn unending(chunk: &'static [u8], pause: Duration) -> Project {
    let answer = move |mut stream: TcpStream| {
        let mut request = [0; 4096];
        let length = stream.read(&mut request).unwrap_or(0);
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n");
        while request[..length].starts_with(b"GET /2 ") && stream.write_all(chunk).is_ok() {
            std::thread::sleep(pause);
        }
    };
    let address = raw_server(answer);
    let timeout = if pause.is_zero() { "5m" } else { "10s" };
    Project::completing(&format!(
        "vars.api = 'http://{address}'\nescalation.attempts = 1\nconstraints = {{ domains = '{address}', timeout = '{timeout}', outage = '0s' }}\n{}",
        fetching("checks.ok = 'page.status == 200'")
    ))
}

#[test]
fn an_endless_reply_ends_at_the_limit() {
    only_the_second_is_refused(unending(&[b'x'; 65536], Duration::ZERO), "constraint", "32 MiB");
}

#[test]
fn a_dripping_reply_ends_at_the_timeout() {
    only_the_second_is_refused(
        unending(b"x", Duration::from_millis(50)),
        "attempts_exhausted",
        "timeout of 10s",
    );
}

#[test]
fn ten_redirects_are_followed() {
    let server =
        Server::start(|request| match (request.path.starts_with("/left/"), request.number()) {
            (false, id) => Reply::redirect(&format!("/left/{}", id + 8)),
            (true, 0) => Reply::text("here"),
            (true, left) => Reply::redirect(&format!("/left/{}", left - 1)),
        });
    let project = Project::calling(&server, &fetching("checks.ok = 'page.text == \"here\"'"));
    only_the_second_is_refused(project, "constraint", "10 redirects");
}

#[test]
fn json_may_nest_128_deep() {
    let nested = |depth: usize| format!("{}\"[[\\\"\"{}", "[".repeat(depth), "]".repeat(depth));
    let server =
        Server::start(move |request| Reply::of("application/json", nested(127 + request.number())));
    let readers = [
        "checks.ok = 'size(page.json) == 1'",
        "[[stage]]\nname = 'found'\nextract = { from = 'page', fields.first = '$[0]' }\nchecks.ok = 'size(found.first) == 1'",
    ];
    for reader in readers {
        only_the_second_is_refused(
            Project::calling(&server, &fetching(reader)),
            "constraint",
            "128 levels",
        );
    }
    let printing = "[[stage]]\nname = 'job'\neffect = 'read'\ncommand.run = ['cat', '{{ item.id }}']\nchecks.ok = 'size(job.json) == 1'";
    let project = Project::completing(printing).file("1", nested(128)).file("2", "[".repeat(MIB));
    only_the_second_is_refused(project, "constraint", "128 levels");
}

#[test]
fn html_may_nest_512_deep() {
    // With `html`, `body` and `b`.
    let server =
        Server::start(|request| Reply::html("<div>".repeat(508 + request.number()) + "<b>deep"));
    let reader = "[[stage]]\nname = 'found'\nextract = { from = 'page', fields.word = 'b' }\nchecks.ok = 'found.word == \"deep\"'";
    only_the_second_is_refused(Project::calling(&server, &fetching(reader)), "constraint", "512");
}

#[test]
fn a_command_may_print_16_mib() {
    for (above, stream) in [("head -c 16777217 /dev/zero", ""), ("yes", ""), ("yes", ">&2")] {
        let task = format!(
            "[[stage]]\nname = 'job'\neffect = 'read'\ntimeout = '5m'\nchecks.ok = 'job.exit == 0'\n\
             command.run = ['sh', '-c', 'if [ $0 = 1 ]; then head -c 16777216 /dev/zero; else {above}; fi {stream}', '{{{{ item.id }}}}']"
        );
        only_the_second_is_refused(Project::completing(&task), "constraint", "16 MiB");
    }
}

#[test]
fn a_costly_expression_is_cut_short_for_its_item_alone() {
    let list = format!("{:?}", (0..100).collect::<Vec<_>>());
    let cubed = format!(
        "[{list}].all(l, l.all(a, l.all(b, item.id == '1' || l.all(c, l.all(d, a + b + c + d >= 0)))))"
    );
    let project = Project::completing(&format!("done_when.checks.ok = \"{cubed}\""));
    only_the_second_is_refused(project, "unclear", "limit of 5000000 steps");
}

#[test]
fn a_task_its_expressions_and_its_cells_are_refused_only_past_their_limits() {
    let checking = |test: String| Project::completing(&format!("done_when.checks.ok = \"{test}\""));
    let long = |length: usize| checking(format!("'{}' != ''", "x".repeat(length - 8)));
    let deep = |depth: usize| {
        checking(format!("size({}1{}) == 1", "[".repeat(depth - 3), "]".repeat(depth - 3)))
    };
    let cell = |length| {
        checking("true".into()).file("items.csv", format!("id,note\n1,{}\n", "x".repeat(length)))
    };
    let file = |length: usize| {
        let project = checking("true".into());
        project.append(
            "task.toml",
            &format!("\n#{}", "x".repeat(length - project.read("task.toml").len() - 2)),
        );
        project
    };
    type Maker<'a> = &'a dyn Fn(usize) -> Project;
    let limits: [(Maker, usize, &str); 4] =
        [(&long, 4096, "4 KiB"), (&deep, 64, "64"), (&cell, MIB, "1 MiB"), (&file, MIB, "1 MiB")];
    for (make, most, name) in limits {
        capped(&make(most), "run task.toml").exits(0);
        capped(&make(most + 1), "run task.toml").exits(2).logs(name);
    }
    capped(&deep(2000), "run task.toml").exits(2).logs("64");
}

#[test]
fn few_open_files_slow_a_run_and_fail_no_item() {
    let server = Server::start(|_| {
        std::thread::sleep(Duration::from_millis(300));
        Reply::text("here")
    });
    let command = "[[stage]]\nname = 'job'\neffect = 'read'\ncommand = { run = ['sleep', '0.3'], stdin = 'x' }\nchecks.ok = 'job.exit == 0'";
    for task in [fetching("checks.ok = 'page.status == 200'"), command.to_owned()] {
        let project = Project::calling(&server, &task).items(400);
        project
            .shell("ulimit -n 256 && exec \"$0\" run task.toml --concurrency 400 --per-host 400")
            .exits(0);
        assert_eq!(project.report()["rates"]["first_pass"]["count"], 400);
    }
}

/// A proxy that never closes a connection, and sends each shop's visitors on to its `www`.
fn patient_proxy() -> String {
    let serve = |stream: TcpStream| {
        let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
        while let Some(first) = lines.next() {
            lines.find(String::is_empty);
            let url = first.split(' ').nth(1).unwrap();
            let status = match url.strip_prefix("http://shop") {
                _ if url.ends_with("/robots.txt") => "404 None".to_owned(),
                Some(rest) => format!("301 Moved\r\nlocation: http://www.shop{rest}"),
                None => "200 OK".to_owned(),
            };
            let reply = format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n");
            (&stream).write_all(reply.as_bytes()).ok();
        }
    };
    format!("http://{}", raw_server(serve))
}

#[test]
fn idle_connections_to_many_hosts_leave_files_for_the_work() {
    let task = format!(
        "constraints = {{ domains = '*.localhost', proxy = '{}' }}
        [[stage]]
        name = 'page'
        http.url = 'http://shop{{{{ item.id }}}}.localhost/'
        checks.ok = 'page.status == 200'",
        patient_proxy()
    );
    let project = Project::completing(&task).items(140);
    project.shell("ulimit -n 256 && exec \"$0\" run task.toml --concurrency 4").exits(0);
    assert_eq!(project.report()["rates"]["first_pass"]["count"], 140);
}

#[test]
fn reading_a_page_obeys_the_timeout_and_the_limit_on_elements() {
    let api = Server::start(|request| {
        Reply::html(match request.number() {
            1 => (0..200_000).map(|n| format!("<body a{n}=1>")).collect(),
            _ => "<br>".repeat(1_000_001),
        })
    });
    let task = r#"stage = [
      { name = "page", http.url = "{{ vars.api }}/p/{{ item.id }}" },
      { name = "read", timeout = "2s", extract = { from = "page", fields.x = "h1" }, checks.ok = "read.x != ''" },
    ]"#;
    let project = Project::calling(&api, task).items(2);
    project.run("run task.toml").exits(3).prints("timeout").prints("million elements");
    assert_eq!(outcomes(&project.rows()), ["constraint"; 2]);
}

#[test]
fn large_patterns_that_are_built_in_a_loop_count_against_the_limit_on_steps() {
    let task = r#"
        [[stage]]
        name = "found"
        set.each = "item.numbers.split(' ').map(n, item.id.matches(item.pattern + n))"
        checks.ok = "size(found.each) == 40"
    "#;
    let numbers = vec!["1"; 40].join(" ");
    let rows = format!("id,numbers,pattern\n1,{numbers},[a-z]+\n2,{numbers},\\pL{{40}}\n");
    let project = Project::completing(task).file("items.csv", rows);
    project.run("run task.toml").exits(3).prints("5000000 steps");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unclear"]);
}
