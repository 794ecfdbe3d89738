//! `fsck`, `gc` and `backup`.

use std::fs;
use std::time::Instant;

use serde_json::json;

use super::{JOURNAL, READ, alter_journal, evidence_bytes, packs, response_hash};
use crate::support::service::{REPRICE, Service};
use crate::support::{Gate, Project, Reply, Server, column, listed, outcomes, wait_until};
use crate::writes::fixtures::{SEND_ONCE, interrupted};

/// Changes one byte of a text that is too short to have been compressed.
fn damage(project: &Project, text: &str) {
    let mut found = 0;
    for pack in packs(project) {
        let mut bytes = fs::read(&pack).unwrap();
        if let Some(place) = bytes.windows(text.len()).position(|part| part == text.as_bytes()) {
            bytes[place] ^= 1;
            fs::write(pack, bytes).unwrap();
            found += 1;
        }
    }
    assert_eq!(found, 1);
}

fn runs(project: &Project) -> Vec<String> {
    let mut runs = column(project.json("runs").as_array().unwrap(), "run_id");
    runs.sort();
    runs
}

#[test]
fn damaged_evidence_is_named_by_fsck_and_never_given_as_good() {
    let api = Server::start(|request| Reply::text(&format!("page-{}", request.number())));
    let project = Project::calling(&api, READ).items(3);
    project.run("run task.toml --run-id monday").exits(0);
    project.run("fsck").exits(0).prints("Nothing is damaged");
    let hash = response_hash(&project, "2");
    damage(&project, "page-2");

    let found = project.run("fsck --format json").exits(3).json();
    let named = ["run_id", "key", "hash"].map(|it| column(found["damage"].as_array().unwrap(), it));
    assert_eq!(named, [["monday"], ["2"], [hash.as_str()]]);
    let refused = project.run(&format!("evidence {hash}")).exits(1).logs("altered");
    assert_eq!(refused.stdout, "");
    assert_eq!(column(&listed(&project.show("2"), "evidence"), "damaged"), ["false", "true"]);
    assert!(project.run("show 2").stdout.to_lowercase().contains("damaged"));
    assert_eq!(project.evidence("1", "response"), b"page-1");
}

#[test]
fn a_new_run_is_not_verified_on_an_old_runs_damaged_copy_of_its_evidence() {
    let api = Server::start(|_| Reply::text("page-1"));
    let project = Project::calling(&api, READ);
    project.run("run task.toml").exits(0);
    damage(&project, "page-1");
    project.run("run task.toml").exits(0);
    assert_eq!(project.evidence("1", "response"), b"page-1");
}

#[test]
fn fsck_finds_a_pack_that_is_cut_short_or_gone_and_a_ruined_journal() {
    let api = Server::start(|_| Reply::text("page"));
    let project = Project::calling(&api, READ);
    project.run("run task.toml").exits(0);
    let pack = packs(&project).remove(0);
    fs::write(&pack, &fs::read(&pack).unwrap()[..10]).unwrap();
    project.run("fsck").exits(3).prints("missing or altered");
    fs::remove_file(&pack).unwrap();
    project.run("fsck").exits(3).prints("missing or altered");

    let journal = project.path(JOURNAL);
    let mut bytes = fs::read(&journal).unwrap();
    bytes[4096..].fill(0xaa);
    fs::write(journal, bytes).unwrap();
    project.run("fsck").exits(3).prints("Damaged");
}

#[test]
fn a_write_whose_before_is_damaged_is_neither_verified_nor_repeated() {
    let (service, project) = interrupted(REPRICE, true);
    damage(&project, "2030-01-31");
    project.run("resume");
    assert_ne!(project.rows()[0]["status"], "VERIFIED");
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn gc_removes_old_runs_and_the_evidence_that_only_they_name() {
    let api = Server::start(|request| match request.number() {
        1 => Reply::text("always the same"),
        _ => Reply::text(&format!("edition-{}", request.nth)),
    });
    let project = Project::calling(&api, READ).items(2);
    project.run("run task.toml --run-id a").exits(0);
    let old = response_hash(&project, "2");
    project.run("run task.toml --run-id b").exits(0);
    for harmless in ["gc", "gc --older-than 1d", "gc --keep 1 --dry-run"] {
        project.run(harmless).exits(0);
        assert_eq!(runs(&project), ["a", "b"]);
        project.run(&format!("evidence {old}")).exits(0).prints("edition-1");
    }

    assert_eq!(project.json("gc --keep 1")["runs_removed"], json!(["a"]));
    assert_eq!(runs(&project), ["b"]);
    project.run(&format!("evidence {old}")).exits(2);
    let kept: Vec<u8> = packs(&project).iter().flat_map(|pack| fs::read(pack).unwrap()).collect();
    assert!(!String::from_utf8_lossy(&kept).contains("edition-1"));
    assert_eq!(project.evidence("1", "response"), b"always the same");
    project.run("fsck").exits(0);
}

#[test]
fn gc_leaves_a_live_run_and_the_evidence_that_it_shares_with_a_removed_one() {
    let (gate, held) = Gate::pair();
    let api = Server::start(move |request| {
        if (request.number(), request.nth) == (2, 2) {
            held.wait();
        }
        Reply::text(&format!("page-{}", request.number()))
    });
    let project = Project::calling(&api, READ).items(2);
    project.write("other.toml", project.read("task.toml"));
    project.run("run other.toml --run-id old").exits(0);
    let mut run = project.spawn("run task.toml --run-id live");
    run.wait_until("it is held", || api.count("/p/2") == 2);
    assert_eq!(project.json("gc --keep 0")["runs_removed"], json!(["old"]));
    gate.open();
    run.wait().exits(0);
    assert_eq!(["1", "2"].map(|key| project.evidence(key, "response")), [b"page-1", b"page-2"]);
    project.run("fsck").exits(0);
}

#[test]
fn gc_keeps_an_open_intent_and_the_record_from_before_it() {
    let (service, project) = interrupted(REPRICE, true);
    service.records.change(1, json!({ "deadline": null }));
    project.run("gc --keep 0").exits(0).prints("open intent");
    for _ in 0..2 {
        project.run("run task.toml").exits(3);
        assert_eq!(outcomes(&project.rows()), ["side_effect"]);
        project.run("gc --keep 0").exits(0);
    }
    project.run("fsck").exits(0);
}

#[test]
fn gc_keeps_the_record_of_a_once_write_whose_run_it_removes() {
    let service = Service::sound();
    let project = service.project(SEND_ONCE);
    project.run("run task.toml --run-id monday").exits(0);
    project.run("run task.toml --run-id last").exits(0);
    assert_eq!(project.json("gc --keep 0")["runs_removed"], json!(["monday"]));
    project.run("run task.toml --run-id monday").exits(0);
    assert_eq!((project.rows()[0]["version"].clone(), service.writes().len()), (json!(2), 1));
    project.run("fsck").exits(0);
}

#[test]
fn gc_loses_nothing_when_it_is_killed_while_it_copies() {
    let api = Server::start(|request| {
        let seed = if request.number() == 1 { 1000 + request.nth } else { request.number() };
        let mut noise = vec![0; 200_000];
        blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut noise);
        Reply::of("application/octet-stream; charset=windows-1252", noise)
    });
    let project = Project::calling(&api, READ).items(40);
    project.run("run task.toml --run-id a").exits(0);
    project.run("run task.toml --run-id b").exits(0);
    let (whole, store) = (project.evidence("40", "response"), project.path(".counterfoil"));
    project.shell("cp -a .counterfoil pristine").exits(0);

    // A `gc` that finishes before the kill reaches it is tried again from the start.
    let mut kills = 0;
    wait_until("three kills land before the old pack is gone", || {
        fs::remove_dir_all(&store).unwrap();
        project.shell("cp -a pristine .counterfoil").exits(0);
        let (before, mut gc) = (packs(&project), project.spawn("gc --keep 1"));
        while !gc.has_ended() && packs(&project) == before {
            std::thread::yield_now();
        }
        drop(gc);
        kills += usize::from(before.iter().all(|pack| pack.exists()));
        project.run("fsck").exits(0);
        kills == 3
    });
    project.run("gc --keep 1").exits(0);
    assert_eq!(runs(&project), ["b"]);
    assert!(project.evidence("40", "response") == whole);
    let size = evidence_bytes(&project);
    assert!((8_000_000..8_100_000).contains(&size), "{size}");
}

#[test]
fn a_row_that_was_altered_in_the_journal_is_named_and_never_used_or_backed_up() {
    let api = Server::start(|_| Reply::text("page"));
    let project = Project::calling(&api, READ).file("items.csv", "id,price\n1,5.00\n2,912.45\n");
    project.run("run task.toml --limit 1 -r monday").exits(4);
    project.run("backup copy").exits(0);
    alter_journal(&project, "912.45", |text| text[0] = b'1');
    let found = project.run("fsck --format json").exits(3).json();
    assert_eq!(column(found["damage"].as_array().unwrap(), "key"), ["1", "2"]);
    for command in ["resume", "export", "backup copy"] {
        assert!(!project.run(command).exits(1).logs("checksum").stdout.contains("112.45"));
    }
    assert!(api.requests().iter().all(|request| request.number() != 2));
    project.run("--store copy export").exits(0).prints("912.45");
}

#[test]
fn a_pack_that_is_away_during_gc_is_whole_when_it_is_back() {
    let api = Server::start(|_| Reply::text("page"));
    let project = Project::calling(&api, READ);
    project.run("run task.toml").exits(0);
    let pack = packs(&project).remove(0);
    fs::rename(&pack, project.path("aside")).unwrap();
    project.run("gc").exits(0);
    fs::rename(project.path("aside"), &pack).unwrap();
    project.run("gc").exits(0);
    project.run("fsck").exits(0);
}

#[test]
fn gc_gives_the_journals_space_back() {
    let task = "[[stage]]\nname = 'same'\nset.id = 'item.id'\nchecks.ok = 'same.id == item.id'";
    let project = Project::completing(task).items(1000);
    (0..8).for_each(|_| drop(project.run("run task.toml -q --concurrency 256").exits(0)));
    let size = || project.path(JOURNAL).metadata().unwrap().len();
    let before = size();
    project.run("gc --keep 1").exits(0);
    assert!(size() < before / 2, "{before} bytes before, and {} after", size());
    project.run("fsck").exits(0);
}

#[test]
fn a_backup_made_during_a_run_resumes_and_a_later_one_copies_only_new_evidence() {
    let (gate, held) = crate::support::Gate::pair();
    let api = Server::start(move |request| {
        if request.number() == 3 && request.nth == 1 {
            held.wait();
        }
        Reply::text(&request.path)
    });
    let project = Project::calling(&api, READ).items(3);
    let mut running = project.spawn("run task.toml --concurrency 1");
    running.wait_until("the last item", || api.requests().iter().any(|it| it.number() == 3));
    let copied = |folder: &str| {
        project.json(&format!("backup {folder}"))["new_evidence_bytes"].as_u64().unwrap()
    };
    let early = copied("nightly");
    copied("restored");
    gate.open();
    running.wait().exits(0);
    assert_eq!(early + copied("nightly"), copied("whole"));
    project.run("--store nightly fsck").exits(0);
    assert_eq!(project.run("--store nightly export").stdout, project.run("export").stdout);
    assert_eq!(copied("nightly"), 0);
    project.write("nightly/journal.redb", "ruined");
    copied("nightly");
    project.run("--store nightly gc --dry-run").exits(0);
    project.run("--store nightly fsck").exits(0);

    project.run("--store restored resume").exits(0).prints("3 of 3 verified");
    for folder in ["restored", ".counterfoil", "."] {
        project.run(&format!("backup {folder}")).exits(2).logs("name another folder");
    }
    project.shell("cp -a .counterfoil older").exits(0);
    copied("nightly");
    for store in ["older", "restored"] {
        project.run(&format!("--store {store} backup nightly")).exits(2);
    }
    project.shell("mkdir killed; touch killed/.tmp-backup-AbC123").exits(0);
    copied("killed");
    project.shell("cp -r whole/. .counterfoil/").exits(0);
    project.run("backup nightly").exits(2);
    project.run("run task.toml").exits(0);
    copied("newer");
    project.shell("cp -r whole/. .counterfoil/").exits(0);
    project.run("backup newer").exits(2);
}

#[test]
fn gc_does_not_move_damage_to_where_a_backup_would_copy_it() {
    let api = Server::start(|request| match request.number() {
        1 => Reply::text(&format!("night-{}", request.nth)),
        _ => Reply::text("unchanged"),
    });
    let project = Project::calling(&api, READ).items(2);
    for _ in 0..2 {
        project.run("run task.toml --concurrency 1").exits(0);
    }
    project.run("backup copy").exits(0);
    damage(&project, "unchanged");
    project.run("gc --keep 1").exits(1).logs("is damaged");
    project.run("backup copy").exits(0);
    project.run("--store copy fsck").exits(0);
    project.run("fsck --repair").exits(3);
    project.run("gc").exits(0);
}

#[test]
fn a_backup_that_is_killed_leaves_the_earlier_one_or_the_new_one() {
    let api = Server::start(|request| Reply::text(&format!("{} {}", request.path, request.nth)));
    let project = Project::calling(&api, READ).items(40);
    let run_and_export = || {
        project.run("run task.toml -q").exits(0);
        project.run("export").stdout
    };
    let mut earlier = run_and_export();
    let started = Instant::now();
    project.run("backup nightly").exits(0);
    let whole = started.elapsed();
    for tenth in 0..10 {
        let latest = run_and_export();
        let backup = project.spawn("backup nightly");
        std::thread::sleep(whole * tenth / 10);
        backup.signal("KILL");
        backup.wait();
        project.run("--store nightly fsck").exits(0);
        let kept = project.run("--store nightly export").exits(0).stdout;
        assert!(kept == earlier || kept == latest, "killed after {tenth} tenths");

        project.run("backup nightly").exits(0);
        assert_eq!(project.run("--store nightly export").stdout, latest);
        earlier = latest;
    }
}
