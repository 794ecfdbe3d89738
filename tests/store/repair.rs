//! `fsck --repair`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use super::{BLOCK, JOURNAL, READ, alter_journal, noise, packs};
use crate::memory::fixtures::unreadable;
use crate::support::service::{REPRICE, Service, impatient};
use crate::support::{Project, Reply, Server, cells, outcomes};
use crate::writes::fixtures::{SEND_ONCE, interrupted};

fn ruin(bytes: &mut [u8]) {
    bytes.fill(b'0');
}

#[test]
fn a_flipped_bit_is_corrected_and_nothing_is_lost() {
    let api = Server::start(|_| Reply::text("page"));
    let project = Project::calling(&api, READ).file("items.csv", "id,price\n1,5.00\n2,912.45\n");
    project.run("run task.toml --limit 1").exits(4);
    alter_journal(&project, "912.45", |text| text[0] = b'1');
    project.run("resume").exits(1).logs("journal.redb fails its checksum").logs("fsck --repair");
    project.run("fsck --repair").exits(0).prints("Corrected").prints("Nothing is damaged");
    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["price"]), ["5.00", "912.45"]);
}

#[test]
fn rows_lost_in_two_places_go_to_a_person_and_those_between_are_kept() {
    let task =
        "stage = [{ name = 'same', set.note = 'item.note', checks.ok = 'same.note != \"\"' }]";
    let rows: String = (1..=600).map(|id| format!("{id},note-{id}-end\n")).collect();
    let project = Project::completing(task).file("items.csv", format!("id,note\n{rows}"));
    project.run("run task.toml --limit 300").exits(4);
    let before = project.rows();
    alter_journal(&project, "note-100-end", ruin);
    alter_journal(&project, "note-550-end", ruin);
    project.run("export").exits(1).logs("the item \"");
    project.run("fsck").exits(3).prints(": 100: ").prints(": 550: ").prints("--repair");

    project.write(".counterfoil/journal.damaged.redb", "from an earlier repair");
    project.run("fsck --repair").exits(3).prints("These now need a person");
    project.run("fsck").exits(0);
    assert_eq!(project.read(".counterfoil/journal.damaged.redb"), "from an earlier repair");
    assert!(project.has(".counterfoil/journal.damaged-2.redb"));
    let after = project.rows();
    for (now, then) in after.iter().zip(&before) {
        assert!(now == then || now["reason"] == "damaged" && now["key"] == then["key"], "{now}");
    }
    assert_eq!([&after[99]["reason"], &after[549]["reason"]], ["damaged"; 2]);
    assert_eq!([&after[289], &after[329]], [&before[289], &before[329]]);
    project.run("review retry 550").exits(2).logs("lost to damage");
    project.run("resume").exits(3);
    assert_eq!(outcomes(&project.rows())[329], "VERIFIED");
    project.run("fsck --repair").exits(0);
}

#[test]
fn an_item_whose_evidence_is_lost_is_named_by_export_and_can_be_worked_afresh() {
    let api = Server::start(|request| Reply::text(&format!("page {}", request.nth)));
    let project = Project::calling(&api, READ).items(2);
    project.run("run task.toml").exits(0);
    project.run("backup earlier").exits(0);
    project.run("recheck --dry-run --store earlier").exits(0);
    fs::remove_file(packs(&project).remove(0)).unwrap();
    project.run("export").exits(0).prints("evidence is missing").logs("2 of the rows");
    for folder in ["copy", "earlier"] {
        project.run(&format!("backup {folder}")).exits(1).logs("is missing or cut short");
    }

    project.run("fsck --repair").exits(3);
    assert_eq!(outcomes(&project.rows()), ["damaged"; 2]);
    project.run("backup copy").exits(0);
    project.run("retry").exits(0);
    assert_eq!(project.evidence("1", "response"), b"page 2");
    assert!(project.rows().iter().all(|row| row["detail"].is_null()));
    project.run("fsck").exits(0);
}

#[test]
fn an_item_that_wrote_is_not_worked_again_when_its_evidence_is_lost() {
    let service = Service::sound();
    let project = service.project(SEND_ONCE);
    project.run("run task.toml").exits(0);
    fs::remove_file(packs(&project).remove(0)).unwrap();
    project.run("fsck --repair").exits(3);
    project.run("review retry 1").exits(2);
    project.run("review accept 1 --set version=3").exits(2).logs("its evidence is lost");
    project.run("review accept 1").exits(0);
    assert_eq!(cells(&project.rows(), &["status", "version"]), ["ACCEPTED 2"]);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["damaged"]);
    project.run("review accept 1").exits(0);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn no_decision_leads_back_to_verified_when_the_evidence_is_lost() {
    let api = Server::start(|_| Reply::text("page"));
    let project = Project::calling(&api, READ).items(2);
    project.run("run task.toml").exits(0);
    project.run("review reject 1").exits(0);
    project.run("review wrong 2 --this-run").exits(0);
    fs::remove_file(packs(&project).remove(0)).unwrap();
    project.run("fsck --repair").exits(3);
    project.run("review take-back 1").exits(2).logs("its evidence is missing");
    project.run("retry").exits(3);
    assert_eq!(outcomes(&project.rows()), ["REJECTED", "damaged"]);
}

#[test]
fn undo_and_from_name_an_item_whose_evidence_is_lost_and_go_on() {
    let service = Service::sound();
    service.records.change(2, json!({ "price": "12" }));
    let project = service.project(REPRICE).items(2);
    project.run("run task.toml -r one --limit 1").exits(4);
    let sound = packs(&project);
    project.run("resume").exits(0);
    let later = packs(&project).into_iter().filter(|pack| !sound.contains(pack));
    later.for_each(|pack| fs::remove_file(pack).unwrap());
    project.run("undo --dry-run").exits(1).logs("is damaged");
    project.run("fsck --repair").exits(3);
    project.run("run task.toml --from one").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "damaged"]);
    project.run("undo -r one").exits(3).prints("lost to damage");
    assert_eq!(service.prices(2), ["10", "20"]);
}

#[test]
fn undo_names_an_item_whose_journal_is_lost() {
    let service = Service::sound();
    let project = service.project(REPRICE);
    project.run("run task.toml -r one").exits(0);
    project.run("gc").exits(0);
    project.shell("cp -a .counterfoil pristine").exits(0);
    let sound = fs::read(project.path(JOURNAL)).unwrap();
    let is_lost = (1..sound.len() / BLOCK).any(|block| {
        lose_block(&project, &sound, block);
        project.run("fsck --repair");
        project.run("export").stdout.contains("Its journal was lost")
    });
    assert!(is_lost);
    project.run("review reject 1").exits(0);
    project.run("undo").exits(3).prints("lost to damage");
    project.run("run task.toml --from one").exits(3);
    assert_eq!(outcomes(&project.rows()), ["damaged"]);
}

#[test]
fn a_write_in_doubt_whose_first_reading_is_lost_waits_to_be_settled_and_stops_no_run() {
    let (service, project) = interrupted(REPRICE, false);
    packs(&project).into_iter().for_each(|pack| fs::remove_file(pack).unwrap());
    project.run("fsck --repair").exits(3);
    // The same record would give the lost evidence back.
    service.records.change(1, json!({ "price": "11" }));
    for line in ["run task.toml -r tuesday", "retry"] {
        project.run(line).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    }
    project.run("review settle 1 --not-done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.prices(1), ["20"]);
}

#[test]
fn a_failed_write_whose_readings_are_lost_cannot_be_retried() {
    let service = Service::on_write(|_, _| Reply::status(200));
    let project = service.project(&impatient());
    project.run("run task.toml").exits(3);
    packs(&project).into_iter().for_each(|pack| fs::remove_file(pack).unwrap());
    project.run("fsck --repair").exits(3);
    project.run("retry").exits(3);
    assert_eq!(outcomes(&project.rows()), ["damaged"]);
    project.run("review reject 1").exits(0);
}

#[test]
fn a_store_that_is_in_use_or_has_lost_its_start_is_left_as_it_is() {
    let api = Server::start(|_| Reply::text("page"));
    let project = Project::calling(&api, READ);
    project.run("run task.toml").exits(0);
    let open = counterfoil::Store::open_for_reading(project.path(".counterfoil")).unwrap();
    project.run("fsck --repair").exits(2).logs("another process has the store");
    drop(open);

    let mut bytes = fs::read(project.path(JOURNAL)).unwrap();
    bytes[..4096].fill(0);
    project.write(JOURNAL, &bytes);
    project.run("fsck --repair").exits(1).logs("Restore a backup");
    assert!(fs::read(project.path(JOURNAL)).unwrap() == bytes);
}

/// Puts the store back from `pristine`, with one block of its `sound` journal zeroed.
fn lose_block(project: &Project, sound: &[u8], block: usize) {
    project.shell("rm -r .counterfoil; cp -a pristine .counterfoil").exits(0);
    let mut bytes = sound.to_vec();
    bytes[block * BLOCK..][..BLOCK].fill(0);
    project.write(JOURNAL, bytes);
}

/// Runs `check` after a repair of each block of the journal, zeroed in turn, that has this text.
fn after_losing_each_block_with(project: &Project, text: &[u8], check: impl Fn()) {
    project.shell("cp -a .counterfoil pristine").exits(0);
    let sound = fs::read(project.path(JOURNAL)).unwrap();
    let blocks: BTreeSet<usize> =
        memchr::memmem::find_iter(&sound, text).map(|at| at / BLOCK).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        lose_block(project, &sound, block);
        assert!(matches!(project.run("fsck --repair").code, Some(0 | 3)));
        project.run("fsck").exits(0);
        check();
    }
}

#[test]
fn the_index_of_evidence_is_made_again_from_the_packs() {
    let api = Server::start(|request| Reply::text(&format!("{}{}", noise(1, 9000), request.nth)));
    let project = Project::calling(&api, READ);
    for _ in 0..2 {
        project.run("run task.toml").exits(0);
    }
    let page = project.evidence("1", "response");
    after_losing_each_block_with(&project, blake3::hash(&page).as_bytes(), || {
        project.run("gc").exits(0);
        assert_eq!(outcomes(&project.rows()), ["VERIFIED"]);
        assert!(project.evidence("1", "response") == page);
    });
}

#[test]
fn a_result_that_was_found_wrong_stays_so_when_memory_is_damaged() {
    let api = Server::start(|_| Reply::text("page"));
    let task = format!("name = 'nightly'\ndone_when.output.text = 'page.text'\n{READ}");
    let project = Project::calling(&api, &task).file("items.csv", "id\nlamp\n");
    project.run("run task.toml").exits(0);
    project.run("review wrong lamp").exits(0);
    project.run("run task.toml").exits(3);
    project.run("gc --keep 1").exits(0);
    after_losing_each_block_with(&project, b"nightlylamp", || {
        project.run("run task.toml").exits(3);
        assert_eq!(outcomes(&project.rows()), ["found_wrong"]);
    });
}

#[test]
fn what_a_lost_lesson_read_goes_to_a_person() {
    let (shop, project) = unreadable(3);
    project.run(&format!("review accept {} --teach --pick 1", shop.url(1))).exits(0);
    let losses = Cell::new(0);
    after_losing_each_block_with(
        &project,
        format!("prices{}", shop.server.host()).as_bytes(),
        || {
            if project.json("lessons") == json!([]) {
                losses.set(losses.get() + 1);
                assert_eq!(outcomes(&project.rows()), ["ACCEPTED", "damaged", "damaged"]);
            }
        },
    );
    assert!(losses.get() > 0);
}

#[test]
fn a_lost_key_or_journal_stops_writes_and_a_lost_format_file_does_not() {
    let service = Service::sound();
    let project = service.project(SEND_ONCE);
    project.run("run task.toml").exits(0);
    project.shell("mv .counterfoil/key aside; rm .counterfoil/format").exits(0);
    project.run("fsck").exits(3).prints("key is missing");
    project.run("run task.toml").exits(1).logs("key is missing");
    project.shell("mv aside .counterfoil/key").exits(0);
    project.run("run task.toml").exits(0);

    project.shell("rm .counterfoil/key").exits(0);
    project.run("fsck --repair").exits(3).prints("the store's key");
    project.run("run task.toml").exits(3);
    project.shell("rm .counterfoil/format .counterfoil/journal.redb").exits(0);
    project.run("run task.toml").exits(1).logs("journal.redb is missing");
    assert_eq!(service.writes().len(), 1);
}
