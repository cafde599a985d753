//! An HTTP server on loopback that records what it is sent, and answers from a script.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone)]
pub enum Answer {
    Bytes(String),
    /// Closes the connection without a word.
    HangUp,
    /// Keeps the connection open, and says nothing.
    Silence,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self::with(status, &[], "")
    }

    /// Each header is a whole line, such as `Retry-After: 3`.
    pub fn with(status: u16, headers: &[&str], body: &str) -> Self {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let length = body.len();
        Self::Bytes(format!(
            "HTTP/1.1 {status} -\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        ))
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line, then the headers.
    head: Vec<String>,
    body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut request = Self { head, body: Vec::new() };
        let length = request.header("content-length").and_then(|length| length.parse().ok());
        request.body.resize(length.unwrap_or(0), 0);
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }

    /// Such as `POST /topic HTTP/1.1`.
    pub fn line(&self) -> &str {
        &self.head[0]
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| header.1)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Once the script has run out, every answer is 200. The server lasts as long as the process.
    pub fn start(script: impl IntoIterator<Item = Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let (requests, mut script) = (server.requests.clone(), Vec::from_iter(script).into_iter());
        thread::spawn(move || {
            let mut kept_open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let Ok(request) = Request::read(&stream) else { continue };
                requests.lock().unwrap().push(request);
                match script.next().unwrap_or(Answer::status(200)) {
                    Answer::Bytes(bytes) => drop(stream.write_all(bytes.as_bytes())),
                    Answer::HangUp => {}
                    Answer::Silence => kept_open.push(stream),
                }
            }
        });
        server
    }

    /// `path` begins with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// A request is recorded before it is answered.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
