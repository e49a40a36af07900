//! Tests of the HTTP client against a server on a loopback port.

use std::time::SystemTime;

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::{get, post};
use dromos_server::{CertificateAuthority, ClientAuth, Identity, KeyUsage, TlsSettings, Validity};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::*;

async fn start_server(tls: Option<TlsSettings>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let to_http = Redirect::to(&format!("http://127.0.0.1:{port}/large"));
    let router = Router::new()
        .route("/echo", post(async |body: Bytes| body))
        .route(
            "/authorization",
            get(async |headers: HeaderMap| headers[header::AUTHORIZATION].as_bytes().to_vec()),
        )
        .route("/moved", get(async || Redirect::to("/large")))
        .route("/v1/sibling", get(async || Redirect::to("target?a=b#part")))
        .route("/v1/old/parent", get(async || Redirect::to("../target")))
        .route("/v1/target", get(async || "found"))
        .route("/see-other", post(async || Redirect::to("/large")))
        .route("/temporary", post(async || Redirect::temporary("/echo")))
        .route("/to-http", get(to_http))
        .route("/loop", get(async || Redirect::to("/loop")))
        .route("/large", get(async || vec![0; 2000]));
    tokio::spawn(dromos_server::serve(
        listener,
        router,
        tls,
        CancellationToken::new(),
    ));
    port
}

async fn call_endpoint(
    endpoint: serde_json::Value,
    body: Option<&'static str>,
) -> Result<Bytes, String> {
    let client = HttpClient::new(&serde_json::from_value(endpoint).unwrap()).unwrap();
    client
        .call(body.map(Bytes::from), 1000)
        .await
        .map_err(|error| format!("{error:#}"))
}

#[tokio::test]
async fn response_size_is_limited_and_errors_omit_secrets() {
    let port = start_server(None).await;
    let build_endpoint =
        |path| json!({"url": format!("http://ops:p%40ss@127.0.0.1:{port}/{path}?token=secret")});
    assert_eq!(
        call_endpoint(build_endpoint("echo"), Some("{}"))
            .await
            .unwrap(),
        "{}"
    );
    assert_eq!(
        call_endpoint(build_endpoint("authorization"), None)
            .await
            .unwrap(),
        format!("Basic {}", BASE64_STANDARD.encode("ops:p@ss"))
    );
    for (path, expected_cause) in [
        ("absent", "bad status code 404 from the server"),
        ("moved", "the reply is over 1000 bytes"),
        ("loop", "more than 5 redirects"),
    ] {
        assert_eq!(
            call_endpoint(build_endpoint(path), None).await.unwrap_err(),
            format!("calling 127.0.0.1/{path}: {expected_cause}")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn request_to_unresponsive_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = json!({"url": format!("http://{}/", listener.local_addr().unwrap())});
    assert_eq!(
        call_endpoint(endpoint, Some("{}")).await.unwrap_err(),
        "calling 127.0.0.1/: no answer within 15s"
    );
}

#[tokio::test]
async fn https_trusts_only_the_endpoint_ca_bundle() {
    let build_validity = || Validity::starting_at(SystemTime::now(), Duration::from_secs(3600));
    let trusted = CertificateAuthority::new("trusted", build_validity()).unwrap();
    let untrusted = CertificateAuthority::new("untrusted", build_validity()).unwrap();
    let issued = trusted
        .issue(
            "scaler",
            &["127.0.0.1".into()],
            &[KeyUsage::Server],
            build_validity(),
        )
        .unwrap();
    let identity =
        Identity::from_pem(issued.certificate.as_bytes(), issued.key.as_bytes()).unwrap();
    let port = start_server(Some(TlsSettings {
        identity: Watched::fixed(identity),
        client_auth: ClientAuth::Disabled,
    }))
    .await;
    let build_endpoint = |pem: Option<String>| {
        let ca_bundle = pem.map(|pem| BASE64_STANDARD.encode(pem));
        json!({"url": format!("https://127.0.0.1:{port}/echo"), "caBundle": ca_bundle})
    };
    let pem_with_bom_and_crlf = format!(
        "\u{feff}{}",
        trusted.pem().certificate.replace('\n', "\r\n")
    );
    assert_eq!(
        call_endpoint(build_endpoint(Some(pem_with_bom_and_crlf)), Some("{}"))
            .await
            .unwrap(),
        "{}"
    );
    for pem in [Some(untrusted.pem().certificate.clone()), None] {
        assert!(
            call_endpoint(build_endpoint(pem), Some("{}"))
                .await
                .unwrap_err()
                .contains("UnknownIssuer")
        );
    }

    let mut downgrading = build_endpoint(Some(trusted.pem().certificate.clone()));
    downgrading["url"] = format!("https://127.0.0.1:{port}/to-http").into();
    assert_eq!(
        call_endpoint(downgrading, None).await.unwrap_err(),
        "calling 127.0.0.1/to-http: the redirect leaves https"
    );
}

#[tokio::test]
async fn relative_redirect_is_resolved_and_checked() {
    let port = start_server(None).await;
    for path in ["v1/sibling", "v1/old/parent"] {
        let endpoint = json!({"url": format!("http://127.0.0.1:{port}/{path}")});
        assert_eq!(
            call_endpoint(endpoint.clone(), None).await.unwrap(),
            "found"
        );

        let client = HttpClient::new(&serde_json::from_value(endpoint).unwrap()).unwrap();
        let reject_target = async |uri: Uri| {
            if uri.path() == "/v1/target" {
                return Err("not allowed");
            }
            Ok(())
        };
        let error = client
            .call_checked(None, 1000, reject_target)
            .await
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("calling 127.0.0.1/{path}: not allowed")
        );
    }
}

#[tokio::test]
async fn post_follows_only_redirects_that_keep_the_method() {
    let port = start_server(None).await;
    let build_endpoint = |path| json!({"url": format!("http://127.0.0.1:{port}/{path}")});
    assert_eq!(
        call_endpoint(build_endpoint("temporary"), Some("{}"))
            .await
            .unwrap(),
        "{}"
    );
    assert_eq!(
        call_endpoint(build_endpoint("see-other"), Some("{}"))
            .await
            .unwrap_err(),
        "calling 127.0.0.1/see-other: bad status code 303 from the server"
    );
}
