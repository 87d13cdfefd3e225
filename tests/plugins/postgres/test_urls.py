import ipaddress
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tests.postgres_server import AS_USER, QUICK, Postgres

from dormio import Memory, StoreError
from dormio_scheduler import failed_jobs


@pytest.fixture
def secured(postgres_store):
    """A server with a certificate for 127.0.0.1 that signs itself."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, server = serialization.Encoding.PEM, Postgres(ssl="on", **QUICK)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    for file, content in (("server.crt", certificate.public_bytes(pem)), ("server.key", private)):
        (path := server.folder / "data" / file).write_bytes(content)
        path.chmod(0o600)
        if AS_USER:
            shutil.chown(path, "nobody")
    with server:
        yield server.url, server.folder / "data" / "server.crt"


async def test_urls_work_as_hosts_print_them_and_a_tls_failure_says_so(secured, monkeypatch):
    url, certificate = secured

    async def use(options):
        async with Memory.open(f"{url}?{options}", embedder="off") as memory:
            assert (await memory.scopes(), list(await failed_jobs(memory))) == ([], [])

    for options in (
        "sslmode=require&channel_binding=require",
        "sslmode=require&supa=base-pooler.x&pgbouncer=true&connect_timeout=15",
        "schema=public&connection_limit=5&pool_timeout=20",
        "keepalives=1&keepalives_idle=30&gssencmode=disable&application_name=shop&options=-c%20work_mem%3D8MB",
        "ssl=true",
        "sslmode=no-verify",
        f"sslmode=verify-full&sslrootcert={certificate}",
    ):
        await use(options)
    for options, cause in (
        ("sslrootcert=system", r"TLS failed \(self.signed certificate"),
        ("sslmode=verify-full", "TLS failed"),
        ("sslmode=require&sslaccept=strict", "TLS failed"),
        ("sslmode=verify-full&sslrootcert=absent.pem", "TLS .* sslrootcert"),
        ("gssencmode=require", "cannot be met"),
    ):
        with pytest.raises(StoreError, match=cause):
            await use(options)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    await use("sslmode=verify-full&sslrootcert=system")
