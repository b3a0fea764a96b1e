//! Makes certificates, as PEM. No I/O.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, Error, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};

/// A certificate authority. Its own certificate never expires, so that those who trust it need no new file.
pub(crate) struct Authority {
    key: KeyPair,
}

/// A server's certificate.
pub(crate) struct Issued {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

impl Authority {
    pub(crate) fn new() -> Result<Self, Error> {
        Ok(Self { key: KeyPair::generate()? })
    }

    pub(crate) fn from_key(pem: &str) -> Result<Self, Error> {
        Ok(Self { key: KeyPair::from_pem(pem)? })
    }

    pub(crate) fn key(&self) -> String {
        self.key.serialize_pem()
    }

    pub(crate) fn certificate(&self) -> Result<String, Error> {
        Ok(own_parameters().self_signed(&self.key)?.pem())
    }

    /// With no `lifetime`, it never expires.
    pub(crate) fn issue(&self, name: &str, lifetime: Option<Duration>) -> Result<Issued, Error> {
        let mut parameters = CertificateParams::new([name.to_owned()])?;
        parameters.distinguished_name.push(DnType::CommonName, "Cogwheel");
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        parameters.use_authority_key_identifier_extension = true;
        if let Some(lifetime) = lifetime {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            parameters.not_after = date_time_ymd(1970, 1, 1) + now + lifetime;
        }
        let key = KeyPair::generate()?;
        let certificate = parameters.signed_by(&key, &Issuer::new(own_parameters(), &self.key))?.pem();
        Ok(Issued { certificate, key: key.serialize_pem() })
    }
}

/// Running installations trust the name in these, so it can never change.
fn own_parameters() -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, "Cogwheel CA");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    parameters
}
