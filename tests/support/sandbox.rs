//! `counterfoil sandbox`, on a free port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

pub const API_KEY: &str = "practice-key-0000";
pub const PASSWORD: &str = "practice-password";

pub struct Sandbox {
    process: Child,
    pub api: String,
}

impl Sandbox {
    pub fn start(flags: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_counterfoil"));
        command.args(["sandbox", "--port", "0"]).args(flags.split_whitespace());
        let process = command.stdout(Stdio::piped()).spawn().unwrap();
        let (mut sandbox, mut line) = (Self { process, api: String::new() }, String::new());
        BufReader::new(sandbox.process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        sandbox.api = line.split([' ', ',']).find(|word| word.starts_with("http")).unwrap().into();
        sandbox
    }

    /// The whole reply, with its head.
    pub fn get(&self, path: &str) -> String {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: &str) -> String {
        self.send("POST", path, body)
    }

    fn send(&self, method: &str, path: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(self.api.trim_start_matches("http://")).unwrap();
        let (length, mut reply) = (body.len(), String::new());
        write!(stream, "{method} {path} HTTP/1.0\r\ncontent-length: {length}\r\n\r\n{body}")
            .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
