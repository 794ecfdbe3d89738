//! Pages that are stored as their differences from earlier ones.

use std::fs;

use super::{READ, evidence_bytes, noise, packs};
use crate::support::{Project, Reply, Server};

const SIZE: usize = 200_000;

/// Each night has other tokens, of another length. The fifth has another page.
fn page(number: usize, night: usize) -> String {
    let text = noise(number + 100 * usize::from(night >= 5), SIZE);
    let parts: Vec<&str> = (0..20).map(|part| &text[part * SIZE / 20..][..SIZE / 20]).collect();
    parts.join(&noise(night, 30 + night))
}

fn shop() -> (Server, Project) {
    let api = Server::start(|request| Reply::text(&page(request.number(), request.nth)));
    let project = Project::calling(&api, READ).items(2);
    (api, project)
}

/// Gives what it added to the evidence.
fn night(project: &Project, number: usize) -> u64 {
    let before = evidence_bytes(project);
    project.run(&format!("run task.toml -r night-{number}")).exits(0);
    assert!(project.evidence("2", "response") == page(2, number).as_bytes());
    evidence_bytes(project) - before
}

#[test]
fn a_night_of_new_tokens_costs_little_and_a_new_page_is_stored_whole() {
    let (_api, project) = shop();
    let costs: Vec<u64> = (1..=6).map(|number| night(&project, number)).collect();
    let is_whole: Vec<bool> = costs.iter().map(|cost| *cost > SIZE as u64).collect();
    assert_eq!(is_whole, [true, false, false, false, true, false], "{costs:?}");
    assert!(costs.iter().all(|cost| !(4000..SIZE as u64).contains(cost)), "{costs:?}");
    project.run("fsck").exits(0);
}

#[test]
fn gc_keeps_a_page_for_as_long_as_a_difference_rests_on_it() {
    let (_api, project) = shop();
    let whole = (1..=4).map(|number| night(&project, number)).max().unwrap();
    let planned = project.json("gc --keep 1 --dry-run");
    assert_eq!(project.json("gc --keep 1"), planned);
    assert!(project.evidence("1", "response") == page(1, 4).as_bytes());
    project.run("backup copy").exits(0);
    project.run("--store copy fsck").exits(0);

    for number in 5..=8 {
        night(&project, number);
    }
    project.run("gc --keep 1").exits(0);
    assert!(evidence_bytes(&project) < whole * 11 / 10);
    project.run("fsck").exits(0);
}

#[test]
fn no_difference_is_made_against_a_damaged_page() {
    let (_api, project) = shop();
    night(&project, 1);
    let pack = packs(&project).remove(0);
    let mut bytes = fs::read(&pack).unwrap();
    (1..10).for_each(|tenth| bytes[tenth * SIZE / 10] ^= 1);
    fs::write(pack, bytes).unwrap();
    assert!(night(&project, 2) > SIZE as u64);
    assert!(night(&project, 3) < 4000);
}

#[test]
fn runs_and_fsck_beside_gc_lose_nothing_and_see_no_damage() {
    // Pages come back, so that a run refers to evidence that `gc` is about to remove.
    let api = Server::start(|request| Reply::text(&page(request.number(), request.nth % 3 * 3)));
    let project = Project::calling(&api, READ).items(6);
    project.run("run task.toml").exits(0);
    for round in 0..8 {
        project.write(
            "other.toml",
            format!("name = 'task-{}'\n{}", round % 2, project.read("task.toml")),
        );
        let beside = ["run other.toml", "gc --keep 1", "fsck"].map(|line| project.spawn(line));
        beside.into_iter().for_each(|running| drop(running.wait().exits(0)));
        project.run("fsck").exits(0);
    }
}
