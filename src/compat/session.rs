//! The two requests to a registry that its client library does not make.

use oci_client::Reference;
use oci_client::manifest::{ImageIndexEntry, OciImageIndex};
use oci_client::secrets::RegistryAuth;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, LINK, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::registry::Error;

const MAX_PAGES: usize = 100;

pub struct Session {
    client: reqwest::Client,
    base: Url,
    repository: String,
}

impl Session {
    pub fn new(image: &Reference, is_plain_http: bool) -> Result<Self, Error> {
        let scheme = if is_plain_http { "http" } else { "https" };
        let base = format!("{scheme}://{}/v2/", image.resolve_registry());
        Ok(Self {
            client: reqwest::Client::builder().build()?,
            base: base.parse().map_err(|_| Error::Reply("its address is not one"))?,
            repository: image.repository().into(),
        })
    }

    /// Docker's identity token is OAuth's refresh token.
    pub async fn exchange(&self, token: &str) -> Result<RegistryAuth, Error> {
        let reply = self.client.get(self.base.clone()).send().await?;
        let challenge = reply.headers().get(WWW_AUTHENTICATE).and_then(|one| one.to_str().ok());
        let field = |name| challenge?.split_once(&format!("{name}=\""))?.1.split('"').next();
        let Some(realm) = field("realm") else { return Ok(RegistryAuth::Anonymous) };
        let form = [
            ("grant_type", "refresh_token"),
            ("client_id", "nodesmith"),
            ("service", field("service").unwrap_or_default()),
            ("scope", &format!("repository:{}:pull", self.repository)),
            ("refresh_token", token),
        ]
        .map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
        let request =
            self.client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let reply = request.body(form.join("&")).send().await?.error_for_status()?;
        let granted: Value = serde_json::from_slice(&reply.bytes().await?)?;
        let token = granted["access_token"].as_str().ok_or(Error::Reply("it has no token"))?;
        Ok(RegistryAuth::Bearer(token.into()))
    }

    /// Every page of them. `None` if the registry lacks that API.
    pub async fn referrers(
        &self,
        digest: &str,
        auth: &RegistryAuth,
    ) -> Result<Option<Vec<ImageIndexEntry>>, Error> {
        let (mut link, mut all) = (format!("{}/referrers/{digest}", self.repository), Vec::new());
        for _ in 0..MAX_PAGES {
            // The credentials are for this registry alone.
            let url = self.base.join(&link).ok().filter(|url| url.origin() == self.base.origin());
            let request = self.client.get(url.ok_or(Error::Reply("it leads to another server"))?);
            let request = match auth {
                RegistryAuth::Anonymous => request,
                RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
                RegistryAuth::Bearer(token) => request.bearer_auth(token),
            };
            let reply = request.send().await?;
            if reply.status() == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let next = reply.headers().get(LINK).and_then(|header| {
                let next =
                    header.to_str().ok()?.split('<').find(|one| one.contains("rel=\"next\""))?;
                Some(next.split_once('>')?.0.to_owned())
            });
            let page = reply.error_for_status()?.bytes().await?;
            all.extend(serde_json::from_slice::<OciImageIndex>(&page)?.manifests);
            let Some(next) = next else { return Ok(Some(all)) };
            link = next;
        }
        Err(Error::Reply("it lists over 100 pages of artifacts"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use serde_json::json;

    use super::*;

    /// A registry with an OAuth server and two pages of referrers, as the distribution spec has them.
    fn answer(request: &str, address: &str) -> (&'static str, String, Value) {
        let page = |digest| json!({"schemaVersion": 2, "manifests": [{"mediaType": "m", "size": 1, "digest": digest}]});
        let challenge =
            format!("www-authenticate: Bearer realm=\"http://{address}/t\",service=\"s\"\r\n");
        match request.split(' ').nth(1).unwrap() {
            "/t" if request
                .ends_with("&service=s&scope=repository%3Aapp%3Apull&refresh_token=a%26b") =>
            {
                ("200 OK", String::new(), json!({"access_token": "granted"}))
            }
            _ if !request.contains("Bearer granted") => ("401 No", challenge, json!({})),
            "/v2/app/referrers/d" => {
                ("200 OK", "link: </v2/more>; rel=\"next\"\r\n".into(), page("old"))
            }
            "/v2/more" => ("200 OK", String::new(), page("new")),
            _ => ("404 No", String::new(), json!({})),
        }
    }

    #[tokio::test]
    async fn an_identity_token_is_exchanged_and_every_page_is_read() {
        #[expect(deprecated, reason = "as in the program")]
        let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let session = Session::new(&format!("{address}/app:1").parse().unwrap(), true).unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (mut request, mut part) = (String::new(), [0; 4096]);
                while !request.contains(if request.starts_with("POST") {
                    "refresh_token=a%26b"
                } else {
                    "\r\n\r\n"
                }) {
                    let length = stream.read(&mut part).unwrap();
                    request += str::from_utf8(&part[..length]).unwrap();
                }
                let (status, headers, body) = answer(&request, &address);
                write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\n{headers}\r\n{body}")
                    .unwrap();
            }
        });
        let auth = session.exchange("a&b").await.unwrap();
        let all = session.referrers("d", &auth).await.unwrap().unwrap();
        assert_eq!(Vec::from_iter(all.iter().map(|one| &one.digest)), ["old", "new"]);
        assert!(session.referrers("other", &auth).await.unwrap().is_none());
    }
}
