//! Posts a notice to the user's URL. The URL is a secret, so no error quotes it, nor what a server or a library said.

mod notice;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
pub use notice::Notice;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body, Error, Proxy};

use crate::text;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The seconds between attempts, unless the receiver asks for more.
const PAUSES: [u64; 5] = [1, 2, 4, 8, 16];
/// A longer wait would hold up the notices behind this one.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const LONGEST_ANSWER_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Webhook {
    url: Uri,
    timeout: Duration,
}

enum Failure {
    /// Another attempt would fare the same.
    Lasting(String),
    /// With the least pause that the receiver asked for.
    Passing(String, Duration),
}

impl Webhook {
    pub fn new(url: &str) -> Result<Self, String> {
        let is_web = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|host| !host.is_empty())
        };
        let url = url.trim().parse().ok().filter(is_web);
        let url = url.ok_or("the URL must begin with http:// or https:// and a host, and hold no spaces")?;
        Ok(Self { url, timeout: TIMEOUT })
    }

    /// Sets how long one attempt may take, in place of 10 seconds.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Blocks until the notice is delivered or given up. Calls `wait` between attempts, and gives up if it says no.
    pub fn post(&self, notice: &Notice, wait: &mut dyn FnMut(Duration) -> bool) -> Result<(), String> {
        let (agent, body) = (self.agent(), notice.to_json());
        let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
        loop {
            match self.attempt(&agent, &body) {
                Ok(()) => return Ok(()),
                Err(Failure::Lasting(why)) => return Err(why),
                Err(Failure::Passing(why, asked)) if asked > LONGEST_PAUSE => {
                    return Err(format!("{why}, and asked for a pause of {}", text::duration(asked.as_secs_f64())));
                }
                Err(Failure::Passing(why, asked)) => {
                    if !pauses.next().is_some_and(|pause| wait(pause.max(asked))) {
                        return Err(why);
                    }
                }
            }
        }
    }

    /// Made for each notice, since they are rare and the certificates are large.
    fn agent(&self) -> Agent {
        let mut config = Agent::config_builder()
            .timeout_global(Some(self.timeout))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("stopwatch-tui/", env!("CARGO_PKG_VERSION")));
        let proxy = if is_this_host(&self.url) { None } else { Proxy::try_from_env() };
        if proxy.is_some() || self.url.scheme_str() == Some("https") {
            config = config.tls_config(tls_config());
        }
        config.proxy(proxy).build().into()
    }

    fn attempt(&self, agent: &Agent, body: &str) -> Result<(), Failure> {
        let request =
            Notice::HEADERS.iter().fold(agent.post(&self.url), |request, &(name, value)| request.header(name, value));
        let response = request.send(body).map_err(describe)?;
        let status = response.status();
        let why = format!("the receiver answered {}", format_status(status));
        match status.as_u16() {
            200..300 => Ok(()),
            300..400 => Err(Failure::Lasting(format!("{why}; redirects are not followed, so give the final URL"))),
            408 | 429 | 500..600 => Err(Failure::Passing(why, pause_asked_for(response))),
            _ => Err(Failure::Lasting(format!("{why}; check the URL"))),
        }
    }
}

/// A proxy would take it for its own host.
fn is_this_host(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The system's roots know a company's own authority. Mozilla's serve in a container that has none.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller than AWS-LC")]
fn tls_config() -> TlsConfig {
    let system = rustls_native_certs::load_native_certs().certs;
    let roots = system.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots.map(|root| Certificate::from_der(root).to_owned()).into())
        .build()
}

fn format_status(status: StatusCode) -> String {
    status.canonical_reason().map_or(status.as_str().to_owned(), |_| status.to_string())
}

fn describe(error: Error) -> Failure {
    let tls_error = match &error {
        Error::Rustls(error) => Some(error),
        Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    let why = match (tls_error, &error) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => {
            let why =
                "the receiver's certificate is not trusted; if it is your own, name its authority in SSL_CERT_FILE";
            return Failure::Lasting(why.to_owned());
        }
        (Some(_), _) => "no secure connection could be made".to_owned(),
        (_, Error::Timeout(_)) => "the receiver did not answer in time".to_owned(),
        (_, Error::HostNotFound) => "the receiver's host was not found".to_owned(),
        (_, Error::ConnectProxyFailed(_)) => "the proxy did not connect; check HTTPS_PROXY".to_owned(),
        (_, Error::Protocol(_)) => "the answer was not HTTP".to_owned(),
        (_, Error::Io(error)) if error.raw_os_error().is_some() => format!("the connection failed: {}", error.kind()),
        _ => "the connection failed; check the URL's host and the network".to_owned(),
    };
    Failure::Passing(why, Duration::ZERO)
}

/// From `Retry-After`, which holds seconds or a date, or else from Discord's `retry_after`.
fn pause_asked_for(mut response: Response<Body>) -> Duration {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let date = |name: &str| DateTimeParser::new().parse_timestamp(header(name)?).ok();
    let seconds = header("retry-after").and_then(|value| value.parse().ok()).or_else(|| {
        // By the receiver's clock, which may differ from ours.
        Some(date("retry-after")?.duration_since(date("date").unwrap_or_else(Timestamp::now)).as_secs_f64())
    });
    let seconds = seconds.or_else(|| {
        let body = response.body_mut().with_config().limit(LONGEST_ANSWER_BYTES).read_to_vec().ok()?;
        serde_json::from_slice::<serde_json::Value>(&body).ok()?["retry_after"].as_f64()
    });
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default()
}
