//! A real `serve`, and requests to it with exactly the headers that a test gives.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::{Project, Running, wait_until};

pub struct Served {
    pub process: Running,
    /// Such as `127.0.0.1:4000`.
    pub host: String,
    pub token: String,
}

pub struct Answer {
    pub status: u16,
    head: String,
    pub bytes: Vec<u8>,
}

impl Served {
    pub fn start(project: &Project, flags: &str) -> Self {
        let mut process = project.spawn(&format!("serve --port 0 {flags}"));
        wait_until("it serves", || process.has_ended() || process.output().contains("token="));
        let output = process.output();
        let link = output.split_whitespace().last().unwrap_or_else(|| panic!("{}", process.log()));
        let link = url::Url::parse(link).unwrap();
        let token = link.query_pairs().find(|(name, _)| name == "token").unwrap().1.into_owned();
        Self { process, host: link.authority().to_owned(), token }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    /// `line` is a method and a path. The right `Host` is added unless `headers` has one.
    pub fn send(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        let mut request = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        let host = format!("Host: {}", self.host);
        let host = headers.iter().all(|header| !header.starts_with("Host:")).then_some(&*host);
        request.extend(headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")));
        let (mut stream, mut reply) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        stream.write_all(format!("{request}\r\n{body}").as_bytes()).unwrap();
        stream.read_to_end(&mut reply).unwrap();
        let end = reply.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&reply[..end]).into_owned();
        Answer { status: head[9..12].parse().unwrap(), head, bytes: reply[end + 4..].to_vec() }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[&self.bearer()], "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        let headers = [&self.bearer(), "Content-Type: application/json"];
        self.send(&format!("POST {path}"), &headers, &body.to_string())
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        self.get(path).is(200).json()
    }

    /// A page's words, with one space between them.
    #[track_caller]
    pub fn words(&self, path: &str) -> String {
        words(&self.get(path).is(200).text())
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    pub fn header(&self, name: &str) -> &str {
        let mut lines = self.head.lines().filter_map(|line| line.split_once(": "));
        lines.find(|(known, _)| *known == name).map_or("", |(_, value)| value)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }
}

pub fn words(html: &str) -> String {
    let page = dom_query::Document::from(html.replace('<', " <"));
    page.select("main").text().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
