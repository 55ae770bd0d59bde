//! TLS, with the system's root certificates.

use std::sync::{Arc, Once};

use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;

/// Chooses the cryptography for every TLS client in the process, that of Redis included.
pub fn install_crypto() {
    static CRYPTO: Once = Once::new();
    #[expect(
        deprecated,
        reason = "ring builds with a C compiler alone; the alternative needs far more on some \
            platforms"
    )]
    CRYPTO.call_once(|| drop(rustls::crypto::ring::default_provider().install_default()));
}

pub(super) fn for_providers() -> Result<Arc<ClientConfig>, rustls::Error> {
    install_crypto();
    let mut config = ClientConfig::with_platform_verifier()?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config))
}
