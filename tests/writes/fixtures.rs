//! Tasks, scenes and assertions that several of these tests use.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::service::Service;
use crate::support::{Gate, Project, Reply, column, listed};

pub const SEND_ONCE: &str = r#"
    constraints.timeout = "2m"
    done_when.output.version = "put.json.version"
    stage = [
      { name = "put", effect = "once", http = { url = "{{ vars.api }}/r/{{ item.id }}", json.price = "20" } },
      { name = "got", http.url = "{{ vars.api }}/r/{{ item.id }}", checks.set = "got.json.price == '20'" },
    ]
"#;

/// The run `monday` has written the first of two records, and has not come to the second.
pub fn half_done(task: &str) -> (Service, Project) {
    let service = Service::sound();
    let project = service.project(task).items(2);
    project.run("run task.toml --run-id monday --limit 1").exits(4);
    (service, project)
}

/// The run `monday` has been killed while its write, which has landed or never will, was unanswered.
pub fn interrupted(task: &str, lands: bool) -> (Service, Project) {
    let never = Gate::default();
    let service = Service::on_write(move |request, records| {
        let reply = (lands || request.nth > 1).then(|| records.answer(request));
        if request.nth == 1 {
            never.wait();
        }
        reply.unwrap_or_else(Reply::dropped)
    });
    let project = service.project(task);
    let mut run = project.spawn("run task.toml --run-id monday");
    run.wait_until("the write arrives", || {
        service.writes().len() == 1 && service.records.applied().len() == usize::from(lands)
    });
    run.kill();
    (service, project)
}

/// Looks in the log, the store's files, all of the latest run's evidence, and what commands print.
#[track_caller]
pub fn assert_kept_out(project: &Project, log: &str, secret: &str) {
    let mut places = vec![("the log".to_owned(), log.as_bytes().to_vec())];
    places.extend(project.stored_bytes());
    let mut commands = ["export", "report", "review list"].map(String::from).to_vec();
    for key in column(&project.rows(), "key") {
        let hashes = column(&listed(&project.show(&key), "evidence"), "hash");
        commands.extend(hashes.iter().map(|hash| format!("evidence {hash}")));
        commands.push(format!("show {key} --format json"));
    }
    places
        .extend(commands.into_iter().map(|line| (line.clone(), project.run(&line).exits(0).bytes)));
    let encoded = [0, 1, 2].map(|skip| BASE64_STANDARD.encode(&secret[skip..][..9]));
    let signs = [&secret[..8], &encoded[0], &encoded[1], &encoded[2]].join("|");
    let signs = regex::bytes::Regex::new(&signs.replace('+', r"\+")).unwrap();
    for (place, bytes) in places {
        assert!(!signs.is_match(&bytes), "the secret is in {place}");
    }
}
