//! The examples of the guides, and the Python module.

use std::process::Command;

use crate::support::{Project, Running, cells, outcomes};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A project with a copy of the examples, and the practice server with its address.
fn practice() -> (Project, Running, String) {
    let project = Project::new();
    project.shell(&format!("cp -r '{ROOT}/examples/.' . && rm -f backfill/shop.db")).exits(0);
    let mut server =
        Running::start(Command::new("python3").arg(project.path("practice.py")).arg("0"));
    crate::support::wait_until("it serves", || {
        server.has_ended() || server.output().ends_with('\n')
    });
    let address = server.output().trim().rsplit(' ').next().unwrap().to_owned();
    (project, server, address)
}

#[test]
fn the_backfill_the_jobs_and_the_listing_are_verified_twice_over() {
    let (project, _server, address) = practice();
    for _ in 0..2 {
        project
            .run("run backfill/task.toml")
            .exits(0)
            .prints("Finally: verified")
            .prints("cents 122500");
        project
            .run(&format!("run listing/books.toml --var site={address}"))
            .exits(0)
            .prints("total 144.00");
        assert_eq!(
            cells(&project.rows()[1..2], &["title", "price", "published"]),
            ["Book 2 7.50 2024-03-02"]
        );
    }
    let moved = "update orders set day = '2026-03-02' where cents = 1000";
    project.run("run backfill/task.toml -r before").exits(0);
    project.shell(&format!("cd backfill && python3 sql.py shop.db \"{moved}\"")).exits(0);
    project.run("run backfill/task.toml --from before").exits(3);
    project.run("run backfill/task.toml").exits(0);
    let stray = "insert into daily values ('1999-01-01', 5)";
    project.shell(&format!("cd backfill && python3 sql.py shop.db \"{stray}\"")).exits(0);
    project.run("run backfill/task.toml").exits(3);
    project.run(&format!("run jobs.toml --var api={address}")).exits(0).prints("3 of 3 verified");
}

#[test]
fn the_invoices_are_mended_and_scored() {
    let (project, _server, address) = practice();
    project.run(&format!("run invoices/task.toml -r first --var server={address}")).exits(3);
    assert_eq!(outcomes(&project.rows())[..2], ["VERIFIED", "attempts_exhausted"]);
    project.edit("invoices/task.toml", "of this invoice.", "of this invoice, never a subtotal.");
    project.run("run invoices/task.toml --from first").exits(0);
    project
        .run("score --answers invoices/invoices.csv")
        .exits(0)
        .prints("2 right, 0 wrong")
        .prints("run: 3 right");
}

#[test]
fn the_python_module_passes_its_tests_and_runs_its_example() {
    let project = Project::new()
        .env("PYTHONPATH", &format!("{ROOT}/python"))
        .env("PYTHONDONTWRITEBYTECODE", "1");
    let python =
        |words: &str| project.shell(&format!("COUNTERFOIL_BIN=\"$0\" python3 {words}")).exits(0);
    python(&format!("-m unittest discover -s '{ROOT}/tests/pipelines'")).logs("Ran 7 tests");
    python(&format!("'{ROOT}/examples/from_python.py'"))
        .prints("north 1299.00")
        .prints("1 of 2 verified");
}
