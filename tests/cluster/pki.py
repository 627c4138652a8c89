"""Temporary certificates with RSA 2048 keys, as kubeadm generates."""

import ipaddress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class KeyPair(NamedTuple):
    certificate: bytes
    key: bytes

    def write_files(self, path_stem):
        paths = path_stem.with_suffix(".crt"), path_stem.with_suffix(".key")
        for path, pem in zip(paths, self, strict=True):
            path.write_bytes(pem)
        return paths


class CertificateAuthority:
    """Like older cluster CAs, it omits the X.509 extensions that Python 3.13 requires by default."""

    def __init__(self, name="test-ca"):
        self._name, self._key = _build_x509_name(name), _generate_key()
        self.key_pair = self._issue_certificate(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue_server_certificate(self, names=("localhost",), addresses=("127.0.0.1",)):
        alternative_names = [
            *map(x509.DNSName, names),
            *(x509.IPAddress(ipaddress.ip_address(address)) for address in addresses),
        ]
        return self._issue_certificate(
            _build_x509_name("server"), _generate_key(), x509.SubjectAlternativeName(alternative_names)
        )

    def issue_client_certificate(self, user, group=None):
        return self._issue_certificate(
            _build_x509_name(user, group), _generate_key(), x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        )

    def _issue_certificate(self, subject, key, extension):
        now = datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder(
                self._name,
                subject,
                key.public_key(),
                x509.random_serial_number(),
                now - timedelta(1),
                now + timedelta(2),
            )
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        private_key = key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        return KeyPair(certificate.public_bytes(pem), private_key)


def _generate_key():
    return rsa.generate_private_key(65537, 2048)


def _build_x509_name(common_name, organization=None):
    parts = [(NameOID.ORGANIZATION_NAME, organization), (NameOID.COMMON_NAME, common_name)]
    return x509.Name([x509.NameAttribute(oid, value) for oid, value in parts if value])
