//! A disk that really fills: a small tmpfs, in a mount namespace of the test's own.

use super::{READ, noise};
use crate::support::{Project, Reply, Server};

/// Runs a script in which `cf` is counterfoil, with its store on a disk of 12 MB.
fn on_a_small_disk(project: &Project, script: &str) -> crate::support::Ended {
    let start = "set -e; mkdir disk; mount -t tmpfs -o size=12m none disk
        export COUNTERFOIL_STORE=disk/store; program=$1; cf() { \"$program\" \"$@\"; }";
    project.write("script.sh", format!("{start}\n{script}"));
    project.shell(r#"unshare --map-root-user --mount sh script.sh "$0""#)
}

#[test]
fn gc_frees_space_though_more_must_be_moved_than_there_is_room_for() {
    // Every other page never changes, so the first pack is half waste.
    let api = Server::start(|request| {
        let night = if request.number() % 2 == 0 { 0 } else { request.nth };
        Reply::text(&noise(request.number() + 100 * night, 500_000))
    });
    let project = Project::calling(&api, READ).items(20);
    let script = "cf run task.toml; cf run task.toml; cat /dev/zero > disk/fill || true
        cf gc --keep 1; cf fsck; head -c 2000000 /dev/zero > disk/more";
    on_a_small_disk(&project, script).exits(0).prints("Removed 1 run");
}

#[test]
fn serve_takes_decisions_again_when_there_is_room() {
    let api = Server::start(|_| Reply::status(404));
    let project = Project::calling(&api, READ).items(200);
    let script = r#"
        cf run task.toml -q || true
        "$program" serve --port 0 > served 2>&1 & trap "kill $!" EXIT
        until grep -q token= served; do sleep 0.05; done
        site=$(grep -o 'http://127.0.0.1:[0-9]*' served | head -1)
        token=$(grep -o 'token=[0-9A-Za-z]*' served | head -1 | cut -d= -f2)
        seq=$(cf show 1 --format json | grep -m1 -o '"seq": [0-9]*' | cut -d' ' -f2)
        reject() {
            items=$(seq "$1" "$2" | sed 's/.*/{"key":"&","seq":SEQ}/' | paste -s -d, | sed "s/SEQ/$seq/g")
            curl -s -o /dev/null -w "decided %{http_code}\n" -H "Authorization: Bearer $token" \
                -H 'Content-Type: application/json' -d "{\"choice\":\"reject\",\"items\":[$items]}" "$site/api/decide"
        }
        reject 1 1
        cat /dev/zero > disk/fill || true
        reject 3 200
        rm disk/fill
        cf review reject 3
        reject 2 2"#;
    let ended = on_a_small_disk(&project, script).exits(0);
    let answers: Vec<&str> = ended.stdout.lines().filter(|it| it.starts_with("decided")).collect();
    assert_eq!(answers, ["decided 200", "decided 500", "decided 200"]);
}
