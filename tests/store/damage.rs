//! Seeded damage to any of a store's files. `COUNTERFOIL_DAMAGE_SEEDS` says how many to try.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::json;

use super::{BLOCK, JOURNAL, noise, packs, response_hash};
use crate::support::{Ended, Project, Reply, Server};

const TASK: &str = r#"
    done_when.output = { price = "item.price", size = "size(page.text)" }
    escalation.when.dear = "item.id == '2'"
    stage = [
      { name = "page", http.url = "{{ vars.api }}/p/{{ item.id }}" },
      { name = "put", effect = "once", http = { url = "{{ vars.api }}/w/{{ item.id }}", json.price = "{{ item.price }}" } },
      { name = "got", http.url = "{{ vars.api }}/r/{{ item.id }}", checks.ok = "got.status == 200" },
    ]
"#;
const SLEEP: &str = r#"
    goal = "Keep the store open."
    inputs.items = [{ id = "1" }]
    stage = [{ name = "wait", effect = "read", command.run = ["sh", "-c", "touch begun; sleep 60"] }]
    done_when.checks.ended = "wait.exit == 0"
    constraints = {}
    escalation = {}
"#;
const ITEMS: usize = 12;
/// The items up to this have been written for, but for the second.
const WRITTEN: usize = 10;

fn price(number: usize) -> String {
    format!("{}.45", 900 + number)
}

/// Two unfinished runs, with pages stored whole and as differences, writes and a decision.
fn store() -> (Server, Project) {
    let api = Server::start(|request| match request.path.starts_with("/p/") {
        true => Reply::text(&format!("{:04} {}", request.nth, noise(request.number(), 5000))),
        false => Reply::text("fine"),
    });
    let rows: String = (1..=ITEMS).map(|id| format!("{id},{}\n", price(id))).collect();
    let project = Project::calling(&api, TASK).file("items.csv", format!("id,price\n{rows}"));
    for run in ["monday", "tuesday"] {
        project.run(&format!("run task.toml -r {run} --limit {WRITTEN} --concurrency 1")).exits(4);
    }
    project.run("review reject 2").exits(0);
    // This leaves few blocks that are free, where damage would mean nothing.
    project.run("gc").exits(0);
    (api, project)
}

fn damage(project: &Project, rng: &mut Rng) -> (&'static str, PathBuf) {
    let small_files = [".counterfoil/format", ".counterfoil/key"].map(|name| project.path(name));
    let path = match rng.usize(..10) {
        0 => rng.choice(small_files).unwrap(),
        1..=3 => rng.choice(packs(project)).unwrap(),
        _ => project.path(JOURNAL),
    };
    let mut bytes = fs::read(&path).unwrap();
    let used: Vec<usize> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
    let at = rng.choice(used).unwrap();
    let kind = rng.choice(["flip", "flip", "zeroed block", "zeroed block", "truncation"]).unwrap();
    match kind {
        "flip" => bytes[at] ^= 1 << rng.usize(..8),
        "truncation" => bytes.truncate(at),
        _ => bytes.chunks_mut(4096).nth(at / 4096).unwrap().fill(0),
    }
    fs::write(&path, bytes).unwrap();
    (kind, path)
}

#[track_caller]
fn assert_named_error(ended: &Ended, what: &str) {
    let words = if ended.code == Some(2) { "has format" } else { "is damaged" };
    let is_named = matches!(ended.code, Some(1 | 2)) && ended.stderr.contains(words);
    assert!(is_named, "{what}: {:?} {}", ended.code, ended.stderr);
    assert!(!ended.stderr.contains("panicked"), "{what}: {}", ended.stderr);
}

#[test]
fn every_command_gives_the_right_answer_or_a_named_error() {
    let (api, project) = store();
    let evidence = format!("evidence {}", response_hash(&project, "3"));
    let views = ["export", "report", "runs", "show 3", "review list", "diff", evidence.as_str()];
    let answer = |view: &str| project.run(view);
    let right = views.map(|view| answer(view).exits(0).stdout);
    let rows = project.rows();
    project.shell("cp -a .counterfoil pristine").exits(0);
    let seeds = std::env::var("COUNTERFOIL_DAMAGE_SEEDS").map_or(16, |it| it.parse().unwrap());
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for seed in 0..seeds {
        project.shell("rm -rf .counterfoil copy; cp -a pristine .counterfoil").exits(0);
        let (kind, path) = damage(&project, &mut Rng::with_seed(seed));
        let what = |command: &str| format!("seed {seed}, {kind} in {}, {command}", path.display());
        let mut count = |outcome: &str| *counts.entry(outcome.to_owned()).or_default() += 1;
        let sent_before = api.requests_under("/w/").len();

        let mut is_noticed = false;
        for (view, right) in views.iter().zip(&right) {
            let ended = answer(view);
            let shown = ended.stdout.replace("Its evidence is missing from the store.", "");
            if *view == "show 3" && shown.contains("DAMAGED") {
                is_noticed = true;
            } else if ended.code != Some(0) || shown != *right {
                assert_named_error(&ended, &what(view));
                is_noticed = true;
            }
            count(if ended.code == Some(0) { "view: right" } else { "view: error" });
        }
        let is_found = project.run("fsck").code != Some(0);
        assert!(is_found || !is_noticed, "{}", what("fsck"));
        count(if is_found { "fsck: damage" } else { "fsck: none" });
        let backup = project.run("backup copy");
        assert!(matches!(backup.code, Some(0..=2)), "{}: {}", what("backup"), backup.stderr);
        // Half go on working in the damaged store, and half are repaired at once.
        for command in ["resume", "gc --keep 1"].into_iter().filter(|_| seed % 2 == 0) {
            let ended = project.run(command);
            if !matches!(ended.code, Some(0 | 3)) {
                assert_named_error(&ended, &what(command));
            }
        }

        let repair = project.run("fsck --repair --format json");
        if matches!(repair.code, Some(1 | 2)) {
            assert_named_error(&repair, &what("repair"));
            count("repair: refused");
        } else {
            project.run("fsck").exits(0);
            count(if repair.code == Some(0) { "repair: whole" } else { "repair: with losses" });
            if !repair.stdout.contains("the run tuesday") && !repair.stdout.contains("runs whose") {
                for (now, then) in project.rows_of("tuesday").iter().zip(&rows[..WRITTEN]) {
                    assert!(now == then || now["reason"] == "damaged", "{}: {now}", what("repair"));
                }
            }
            let again = project.run("run task.toml -r wednesday");
            assert!(matches!(again.code, Some(0 | 3)), "{}: {}", what("run"), again.stderr);
        }
        let mut sent = api.requests_under("/w/").split_off(sent_before);
        sent.sort_by_key(|request| request.number());
        assert!(sent.windows(2).all(|two| two[0].number() != two[1].number()), "{}", what("sent"));
        for request in sent {
            assert!(request.number() > WRITTEN, "{}", what("a write was repeated"));
            assert_eq!(request.json(), json!({ "price": price(request.number()) }));
        }
    }
    println!("{counts:#?}");
    assert!(counts.contains_key("fsck: damage"));
}

#[test]
fn a_writer_that_fails_or_is_killed_leaves_damage_as_easy_to_repair() {
    let (_api, project) = store();
    project.shell("cp -a .counterfoil closed").exits(0);
    project.write("sleep.toml", SLEEP);
    let mut run = project.spawn("run sleep.toml");
    run.wait_until("it has begun", || project.has("begun"));
    run.kill();
    project.shell("mv .counterfoil killed").exits(0);
    for (store, command) in [("closed", "gc"), ("killed", "runs")] {
        let sound = fs::read(project.path(&format!("{store}/journal.redb"))).unwrap();
        let (mut tried, mut rebuilt, mut refused) = (0, 0, 0);
        let blocks = (1..sound.len() / BLOCK).filter(|block| sound[block * BLOCK + 4] != 0);
        let blocks = Vec::from_iter(blocks);
        for block in blocks.iter().step_by(blocks.len() / 12) {
            project.shell(&format!("rm -rf .counterfoil; cp -a {store} .counterfoil")).exits(0);
            let mut damaged = sound.clone();
            damaged[block * BLOCK + 100] ^= 0xff;
            project.write(JOURNAL, damaged);
            project.run(command);
            tried += 1;
            refused += usize::from(project.run("fsck --repair").code == Some(1));
            rebuilt += usize::from(project.has(".counterfoil/journal.damaged.redb"));
            if project.run("fsck").code == Some(0) {
                project.run("gc").exits(0);
            }
        }
        // Only the few blocks of the list of tables cannot be done without.
        assert!(refused <= 2 && rebuilt >= 3, "{store}: {refused} and {rebuilt} of {tried}");
    }
}

#[test]
fn damage_that_stops_a_writer_is_found_by_fsck() {
    let (_api, project) = store();
    project.run("run task.toml --limit 1").exits(4);
    project.shell("cp -a .counterfoil pristine").exits(0);
    let (sound, mut unnoticed) = (fs::read(project.path(JOURNAL)).unwrap(), 0);
    for block in (1..sound.len() / BLOCK).filter(|block| sound[block * BLOCK + 4] != 0) {
        project.shell("rm -rf .counterfoil; cp -a pristine .counterfoil").exits(0);
        let mut damaged = sound.clone();
        damaged[block * BLOCK + 100] ^= 0xff;
        project.write(JOURNAL, damaged);
        if project.run("fsck").code == Some(0) {
            unnoticed += 1;
            project.run("gc").exits(0);
        }
    }
    assert!(unnoticed > 0, "no block was free");
}

#[test]
fn a_backup_keeps_its_key_when_a_repair_has_replaced_that_of_the_store() {
    let (api, project) = store();
    project.run("backup copy").exits(0);
    project.write(".counterfoil/key", "spoilt");
    project.run("fsck --repair").exits(3).prints("from a backup");
    project.run("backup copy").exits(2).logs("copy/key holds the key");
    project.shell("cp copy/key .counterfoil").exits(0);
    project.run("backup copy").exits(0);
    project.run("run task.toml").exits(3);
    assert!(project.rows().iter().all(|row| row["reason"] != "conflict"));
    assert_eq!(api.count("/w/1"), 1);
}

#[test]
fn a_journal_that_is_cut_short_is_refused_and_not_written_to() {
    let (_api, project) = store();
    let (sound, right) = (fs::read(project.path(JOURNAL)).unwrap(), project.run("export").stdout);
    for length in [0, 100, BLOCK, 2 * BLOCK, sound.len() / 2, sound.len() - 1] {
        project.write(JOURNAL, &sound[..length]);
        for command in ["export", "resume"] {
            let ended = project.run(command);
            if ended.stdout != right {
                assert_named_error(&ended, &format!("{command} at {length} bytes"));
            }
        }
        project.run("fsck").exits(3);
        assert_eq!(project.path(JOURNAL).metadata().unwrap().len(), length as u64);
    }
}
