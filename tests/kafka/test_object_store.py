"""Checkpoints at an S3 URL, served by moto on loopback."""

import os

import boto3
import pytest
from deployment import some_events
from moto.server import ThreadedMotoServer


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": "true",
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    yield boto3.Session().client("s3", endpoint_url=endpoint)
    server.stop()


def test_a_consumer_restarts_from_a_bucket_and_prunes_it(site, s3):
    s3.create_bucket(Bucket="models")
    site.state, events = "s3://models/plant/7", some_events(400)
    site.broker.write(site.topic, [b"{"])
    for part in (events[:200], events[200:]):
        site.send(part)
        site.catch_up()
        site.assert_models()
    assert site.command("verify", site.state)[0].endswith("ok: 12 models\n")

    keys = [file["Key"] for file in s3.list_objects_v2(Bucket="models")["Contents"]]
    suffixes = sorted(key.rpartition(".")[2] for key in keys if key.startswith("plant/7/"))
    assert suffixes == ["gz"] * 4 + ["jsonl"] + ["slm"] * 12
    s3.delete_object(Bucket="models", Key=keys[-1])
    assert "it is missing" in site.command("inspect", site.state, status=2)[1]


def test_a_missing_bucket_and_a_url_with_a_secret_get_one_line(site, s3):
    line = site.refusal("--state", "s3://absent/state")
    assert "the state in s3://absent/state" in line
    assert "NoSuchBucket" in line or "404" in line
    assert "hunter2" not in site.refusal("--state", "s3://me:hunter2@models/state")
