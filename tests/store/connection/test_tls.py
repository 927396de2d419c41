"""A URL gets at least the TLS that it asks for, in any client's words, or no connection."""

from contextlib import ExitStack

import pytest

from scheduler_core.errors import SchedulerError, SettingError, StoreError
from tests.store.drivers import MYSQL, POSTGRESQL, ask
from tests.support.databases import SERVERS
from tests.support.waiting import free_port

each_driver = pytest.mark.parametrize("scheme", POSTGRESQL + MYSQL)
REQUIRING = [
    "ssl-mode=REQUIRED",
    "ssl_mode=required",
    "sslmode=require",
    "ssl=true",
    "useSSL=true",
    "sslaccept=accept_invalid_certs",
    "sslmode=require&ssl_disabled=false",
]


def named(url):
    """With the host that the server's certificate names."""
    # To MySQL's C library, localhost in small letters means the socket file.
    uses_c = url.startswith(("mysql+mysqldb", "mysql+mariadbconnector"))
    return url.replace("127.0.0.1", "LOCALHOST" if uses_c else "localhost")


@pytest.fixture(scope="module")
def tls_servers():
    with ExitStack() as stack:
        servers = {}
        for kind, make in SERVERS.items():
            servers[kind] = make(tls=True)
            stack.callback(servers[kind].remove)
        yield servers


@pytest.fixture
def server(tls_servers, scheme):
    return tls_servers["postgresql" if scheme in POSTGRESQL else "mariadb"]


@pytest.fixture
def is_encrypted(open_store, scheme):
    if scheme in POSTGRESQL:
        question = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    else:
        question = "SHOW SESSION STATUS LIKE 'Ssl_cipher'"
    return lambda url: bool(ask(open_store(url), question))


@each_driver
def test_tls_is_used_when_it_is_asked_for(new_url, is_encrypted, server, scheme):
    url = new_url(scheme, server=server)
    for query in [*REQUIRING, "sslMode=PREFERRED"]:
        assert is_encrypted(f"{url}?{query}"), query


@each_driver
def test_a_server_without_tls_is_refused_if_it_is_required(new_url, is_encrypted, scheme):
    url = new_url(scheme)
    for query in REQUIRING:
        with pytest.raises(StoreError, match=r"TLS|SSL"):
            is_encrypted(f"{url}?{query}")
    assert not is_encrypted(f"{url}?ssl-mode=PREFERRED")


@each_driver
def test_an_authority_requires_tls_unless_it_is_only_preferred(
    new_url, is_encrypted, server, scheme
):
    url = f"{new_url(scheme)}?ssl_ca={server.certificate}"
    for query in ["", "&ssl_verify_cert=false", "&verifyServerCertificate=false"]:
        with pytest.raises(StoreError, match=r"TLS|SSL"):
            is_encrypted(url + query)
    assert not is_encrypted(f"{url}&ssl_mode=PREFERRED")


@each_driver
def test_an_authority_is_checked_unless_the_url_says_not_to(new_url, is_encrypted, server, scheme):
    url = named(new_url(scheme, server=server))
    stranger = server.make_certificate("stranger")
    for query in ["", "&ssl_mode=PREFERRED", "&sslmode=require", "&ssl_check_hostname=false"]:
        assert is_encrypted(f"{url}?ssl_ca={server.certificate}{query}"), query
        for authority in (stranger, "/no/such/ca.pem"):
            with pytest.raises(SchedulerError, match=r"(?i)certificate|SSL|TLS"):
                is_encrypted(f"{url}?ssl_ca={authority}{query}")
    for query in ["ssl_verify_cert=false", "ssl=true&ssl_verify_cert=0", "sslmode=no-verify"]:
        assert is_encrypted(f"{url}?ssl_ca={stranger}&{query}"), query
    with pytest.raises(StoreError, match=r"(?i)certificate|SSL"):
        is_encrypted(f"{url}?ssl_ca={stranger}&ssl_verify_cert=false&sslmode=verify-ca")


@pytest.mark.parametrize("scheme", [*POSTGRESQL, "mysql+pymysql"])
def test_the_systems_authorities_vouch_only_for_a_name(
    new_url, is_encrypted, server, scheme, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    url = f"{new_url(scheme, server=server)}?sslrootcert=system"
    for query in ["", "&sslmode=require", "&sslmode=verify-ca"]:
        with pytest.raises(StoreError, match="certificate"):
            is_encrypted(url + query)
    # libpq knows this word only from release 16.
    if "psycopg" not in scheme:
        assert is_encrypted(named(url))


@pytest.mark.parametrize("scheme", ["postgresql+psycopg"])
def test_an_authority_does_not_weaken_libpqs_own_setting(
    new_url, is_encrypted, server, scheme, monkeypatch
):
    url = new_url(scheme, f"sslrootcert={server.certificate}", server=server)
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    with pytest.raises(StoreError, match="does not match"):
        is_encrypted(url)


@each_driver
def test_the_servers_certificate_and_name_are_verified(new_url, is_encrypted, server, scheme):
    by_address = new_url(scheme, server=server)
    by_name = named(by_address)
    stranger = server.make_certificate("stranger")
    for query in [
        "ssl-mode=VERIFY_IDENTITY&ssl-ca={}",
        "sslmode=verify-full&sslrootcert={}",
        "sslaccept=strict&sslcert={}",
        "ssl_ca={}&ssl_verify_cert=true&ssl_verify_identity=true",
    ]:
        assert is_encrypted(f"{by_name}?{query.format(server.certificate)}"), query
        for url, authority in ((by_name, stranger), (by_address, server.certificate)):
            with pytest.raises(StoreError, match=r"(?i)certificate|SSL|identity"):
                is_encrypted(f"{url}?{query.format(authority)}")
    for query in ["sslaccept=strict", 'ssl={"rejectUnauthorized":true}', "sslmode=verify-ca"]:
        with pytest.raises(SchedulerError, match=r"(?i)certificate|SSL"):
            is_encrypted(f"{by_name}?{query}")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("ssl-mode=REQIRED", "write sslmode= with"),
        ("ssl_ca=/no/such/ca.pem", "/no/such/ca.pem"),
    ],
)
def test_tls_options_that_cannot_be_followed_are_refused(open_store, query, cause):
    with pytest.raises(SettingError, match=cause):
        ask(open_store(f"mysql://shop@127.0.0.1:{free_port()}/shop?{query}"), "SELECT 1")
