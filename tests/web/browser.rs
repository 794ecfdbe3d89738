//! Real Chromium, used as a person would: by its keyboard, and by what it shows.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use thirtyfour::WebDriver;
use tokio::runtime::Runtime;

use super::served::Served;
use crate::support::wait_until;

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const ESCAPE: &str = "\u{e00c}";

pub struct Browser {
    session: WebDriver,
    runtime: Runtime,
    _driver: Driver,
}

struct Driver {
    process: Child,
    _folder: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut arguments = vec![
            "--headless",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-gpu",
            "--disable-quic",
            "--disable-sync",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
        ];
        arguments.extend((folder.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let (driver, port) = Driver::start(folder);

        let wanted = json!({ "goog:chromeOptions": { "args": arguments } });
        let session = WebDriver::builder(
            format!("http://127.0.0.1:{port}"),
            wanted.as_object().unwrap().clone(),
        )
        .client(reqwest::Client::builder().no_proxy().build().unwrap());
        let runtime = Runtime::new().unwrap();
        let session = runtime.block_on(session.connect()).unwrap();
        session.clone().leak().unwrap();
        Self { session, runtime, _driver: driver }
    }

    /// Opens the link that `serve` printed, and then a page.
    pub fn at(served: &Served, path: &str) -> Self {
        let browser = Self::start();
        browser.open(&served.url(&format!("/?token={}", served.token)));
        browser.open(&served.url(path));
        browser
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.session.goto(url)).unwrap();
    }

    /// Types, and waits for whatever that set off.
    pub fn press(&self, keys: &str) -> &Self {
        self.runtime.block_on(self.session.action_chain().send_keys(keys).perform()).unwrap();
        wait_until("the page is at rest", || self.eval("document.body.ariaBusy") == "false");
        self
    }

    pub fn eval(&self, expression: &str) -> Value {
        let script = self.session.execute(format!("return {expression}"), Vec::new());
        self.runtime.block_on(script).unwrap().json().clone()
    }

    pub fn text(&self) -> String {
        let text = self.eval("document.body.innerText");
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn shows(&self, parts: &[&str]) -> &Self {
        super::served::assert_says(&self.text(), parts);
        self
    }

    #[track_caller]
    pub fn comes_to_show(&self, text: &str) {
        wait_until(&format!("the page shows {text:?}"), || self.text().contains(text));
    }

    /// Whether the whole of an element can be seen without scrolling, with nothing over it.
    pub fn has_in_view(&self, selector: &str) -> bool {
        let script = format!(
            "(it => {{ const box = it.getBoundingClientRect();
            const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return box.top >= 0 && box.bottom <= innerHeight && it.contains(top); }})
            (document.querySelector({selector:?}))"
        );
        self.eval(&script) == true
    }

    /// Clicks the middle of an element, as a mouse would.
    pub fn click(&self, selector: &str) {
        self.runtime.block_on(async {
            let element = self.session.find(thirtyfour::By::Css(selector)).await.unwrap();
            self.session.action_chain().click_element(&element).perform().await.unwrap();
        });
    }
}

impl Driver {
    /// A driver that listens, and its port. One that finds its port taken for IPv4 exits, and
    /// another is started.
    fn start(folder: TempDir) -> (Self, u16) {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", folder.path()).env("XDG_CONFIG_HOME", folder.path());
        command.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let started = (0..5).find_map(|_| {
            let mut process = command.spawn().unwrap();
            let Some(port) = announced_port(&mut process) else {
                process.wait().unwrap();
                return None;
            };
            Some((process, port))
        });
        let (process, port) = started.expect("chromedriver exits at once");
        (Self { process, _folder: folder }, port)
    }
}

fn announced_port(driver: &mut Child) -> Option<u16> {
    let lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
    let ready = lines.map(Result::unwrap).find(|line| line.contains("successfully"))?;
    Some(ready.rsplit(' ').next().unwrap().trim_end_matches('.').parse().unwrap())
}

impl Drop for Driver {
    fn drop(&mut self) {
        let script = format!("kill -s KILL -- -{}", self.process.id());
        let _ = Command::new("/bin/sh").args(["-c", &script]).status();
        let _ = self.process.wait();
    }
}
