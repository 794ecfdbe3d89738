//! Secrets in the browser: in screenshots, and in the address of a page.

use std::process::Command;

use crate::support::{Project, Reply, Server};

const FORM: &str = r#"
    <style>body, input, textarea { font: 36px sans-serif; color: black !important; width: 900px }
    ::placeholder { color: black }</style>
    <input id=plain><input id=key><textarea id=spaced rows=1></textarea><input id=copy>
    <input id=hint><p id=split></p><p id=echo></p><div id=host></div>
    <script>
      key.oninput = () => {
        copy.value = echo.textContent = `Your key is ${key.value}`;
        hint.placeholder = key.value;
        split.innerHTML = key.value.replace("MARMALADE", "<span>$&</span><wbr>");
        host.attachShadow({ mode: "open" }).innerHTML = `<b>${key.value}</b>`;
      };
      spaced.oninput = () => (spaced.value = spaced.value.replace("MARMALADE", "$& "));
    </script>
"#;

/// What can be read in the screenshot, after `value` is entered in two fields.
fn pictured(value: &str) -> String {
    let shop = Server::start(|_| Reply::html(FORM));
    let task = format!(
        r##"
        constraints.timeout = "2m"
        constraints.secrets = ["KEY"]
        [[stage]]
        name = "form"
        browser.open = "{{{{ vars.api }}}}/form"
        browser.steps = [
          {{ fill = "#plain", value = "Ordinary words" }},
          {{ fill = "#key", value = "{value}" }},
          {{ fill = "#spaced", value = "{value}" }},
        ]
        browser.screenshot = true
        checks.still_shown = "form.text.contains('Your key is')""##
    );
    let project = Project::calling(&shop, &task).env("KEY", "MARMALADEHARBOUR");
    project.run("run task.toml").exits(0);
    project.write("page.jpg", project.evidence("1", "screenshot"));
    let read = Command::new("tesseract").arg(project.path("page.jpg")).arg("-").output().unwrap();
    String::from_utf8(read.stdout).unwrap()
}

#[test]
fn a_secret_is_masked_in_its_field_and_wherever_the_page_repeats_it() {
    let masked = pictured("{{ secrets.KEY }}");
    assert!(masked.contains("Ordinary words") && !masked.contains("MARMALADE"), "{masked}");
    let unmasked = pictured("MARMALADEGARDEN");
    assert_eq!(unmasked.matches("MARMALADE").count(), 7, "{unmasked}");
}

#[test]
fn a_page_whose_url_has_a_password_is_read_by_two_stages_and_logged_without_it() {
    let shop = Server::start(|_| Reply::html("<p>Staging"));
    let task = r#"
        inputs = { file = "urls.csv", key = "url" }
        constraints = { domains = "from-inputs", timeout = "2m" }
        stage = [
          { name = "page", browser.open = "{{ item.url }}" },
          { name = "again", browser.find = "p", checks.found = "size(again.nodes) == 1" },
        ]"#;
    let url = format!("http://ann:sesame@{}/p", shop.host());
    let project = Project::completing(task).urls(std::slice::from_ref(&url));
    for format in ["text", "json"] {
        let run = project.run(&format!("run task.toml --log-format {format}")).exits(0);
        let shown = [run.stdout, run.stderr, project.all_evidence(&url).concat()].concat();
        assert!(shown.contains("ann:[secret in URL") && !shown.contains("sesame"), "{shown}");
    }
}
