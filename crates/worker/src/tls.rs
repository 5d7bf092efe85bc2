//! The certificate authorities that `fetch` trusts.

use std::fs::File;
use std::io::BufReader;
use std::sync::OnceLock;

use deno_error::JsErrorBox;
use deno_runtime::deno_tls::rustls::RootCertStore;
use deno_runtime::deno_tls::{RootCertStoreProvider, create_default_root_cert_store, load_certs};

/// Mozilla's roots and those in `NODE_EXTRA_CA_CERTS`, read at the first connection.
#[derive(Default)]
pub struct RootCertificates(OnceLock<RootCertStore>);

impl RootCertStoreProvider for RootCertificates {
    fn get_or_try_init(&self) -> Result<&RootCertStore, JsErrorBox> {
        Ok(self.0.get_or_init(|| {
            let mut roots = create_default_root_cert_store();
            // As in Node, a file that cannot be read adds nothing and stops nothing.
            if let Some(path) = std::env::var_os("NODE_EXTRA_CA_CERTS")
                && let Ok(file) = File::open(path)
                && let Ok(certificates) = load_certs(&mut BufReader::new(file))
            {
                roots.add_parsable_certificates(certificates);
            }
            roots
        }))
    }
}
