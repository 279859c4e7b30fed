"""TLS and SASL, through a gate in front of the broker, which has neither."""

import gzip
import logging
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import trustme
from brokers import Noida
from deployment import WINDOW, some_events

PASSWORD = "correct-horse-battery"
HANDSHAKE, AUTHENTICATE, API_VERSIONS, AUTHENTICATION_FAILED = 17, 36, 18, 58


def frame(stream):
    (size,) = struct.unpack(">i", stream.read(4))
    return stream.read(size)


class Gate(socketserver.BaseRequestHandler):
    """Ends TLS, checks a PLAIN login, and passes the rest on, with itself as the broker."""

    def handle(self):
        server = self.server
        inner, outer = (
            b"127.0.0.1" + struct.pack(">i", port)
            for port in (server.port, server.server_address[1])
        )
        with (
            suppress(OSError, struct.error),
            server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", server.port)) as broker,
            client.makefile("rb") as requests,
            broker.makefile("rb") as responses,
        ):
            admitted = False
            while True:
                request = frame(requests)
                kind, version, id = struct.unpack_from(">hh4s", request)
                if kind == HANDSHAKE:
                    response = id + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
                elif kind == AUTHENTICATE:
                    admitted = f"\0me\0{PASSWORD}".encode() in request
                    error = struct.pack(">h", 0 if admitted else AUTHENTICATION_FAILED)
                    response = (
                        id
                        + [error + bytes(6), error + bytes(14), b"\0" + error + b"\1\1" + bytes(9)][
                            version
                        ]
                    )
                elif admitted or kind == API_VERSIONS:
                    broker.sendall(struct.pack(">i", len(request)) + request)
                    response = frame(responses).replace(inner, outer)
                else:
                    return
                client.sendall(struct.pack(">i", len(response)) + response)


@pytest.fixture
def guarded(site):
    if not isinstance(site.broker, Noida):
        pytest.skip("the gate stands in front of one local, modern broker")
    authority, file = trustme.CA(), site.folder / "ca.pem"
    authority.cert_pem.write_to_path(file)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Gate) as gate:
        gate.daemon_threads, gate.port = True, site.broker.port
        gate.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(gate.tls)
        threading.Thread(target=gate.serve_forever, args=[0.02]).start()
        site.bootstrap = f"127.0.0.1:{gate.server_address[1]}"
        site.options |= {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": str(file),
            "sasl_mechanism": "PLAIN",
            "sasl_plain_username": "me",
            "sasl_plain_password": PASSWORD,
        }
        yield site
        gate.shutdown()


def test_the_password_reaches_the_broker_and_no_log_or_checkpoint(guarded, caplog):
    caplog.set_level(logging.DEBUG)
    guarded.send(some_events(60))
    out, err = guarded.consume("--window", WINDOW, "--predictions", guarded.replies)
    guarded.assert_models()
    guarded.assert_replies()
    assert "Authenticated as me" in caplog.text
    assert PASSWORD not in caplog.text + out + err
    for file in Path(guarded.state).glob("*/*/*"):
        data = file.read_bytes()
        assert PASSWORD.encode() not in (gzip.decompress(data) if file.suffix == ".gz" else data)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl_plain_password": "wrong-horse"}, "SaslAuthenticationFailed"),
        ({"ssl_cafile": ""}, "CERTIFICATE_VERIFY_FAILED"),
    ],
)
def test_a_refused_connection_names_its_cause(guarded, change, cause):
    guarded.options |= change | {"bootstrap_timeout_ms": 2000}
    line = guarded.refusal()
    assert cause in line
    assert "horse" not in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"sasl.password" = "hunter2"', "'sasl.password' is not an option of kafka-python"),
        ("sasl_plain_password = hunter2", "line 1"),
        ('sasl_plain_password = ["hunter2"]', "must be text"),
        ('session_timeout_ms = "hunter2"', "must be a number"),
        ('isolation_level = "read_uncommitted"', "is streamlearn's to set"),
    ],
)
def test_a_mistake_in_the_options_does_not_repeat_a_value(site, text, cause):
    file = site.folder / "own.toml"
    file.write_text(text)
    line = site.refusal("--kafka-config", file)
    assert cause in line
    assert "hunter2" not in line
