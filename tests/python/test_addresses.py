"""Addresses as paths, against MinIO on loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

import opscope
from opscope import _remote

KEY, SECRET = "opscope-test", "opscope-test-secret"
BUILT = Path(__file__).parent.parent.parent / "build/minio/bin"


@pytest.fixture(scope="module", autouse=True)
def endpoint(free_port):
    """No library may look for credentials, or a bucket, anywhere but here."""
    address = f"http://127.0.0.1:{free_port()}"
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": address,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        yield address


@pytest.fixture(scope="module")
def s3(endpoint, tmp_path_factory, eventually):
    minio = shutil.which("minio") or shutil.which("minio", path=BUILT)
    if minio is None:
        pytest.skip("needs MinIO, which `make end-to-end` installs where there is micromamba")
    import s3fs

    home = tmp_path_factory.mktemp("minio")
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
    variables = {"HOME": str(home), **{f"MINIO_{name}": text for name, text in settings.items()}}
    words = [minio, "server", "--quiet", "--address", endpoint[len("http://") :], home / "data"]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(endpoint.rpartition(":")[2]))) == 0

    with subprocess.Popen(words, env=variables) as server:
        try:
            eventually(is_up)
            store = s3fs.S3FileSystem(endpoint_url=endpoint, use_listings_cache=False)
            store.mkdir("bucket")
            yield store
        finally:
            server.kill()


def count_in(profile):
    return profile.ops()["ops"][0]["count"]


def test_a_folder_and_a_file_give_what_the_local_ones_do(s3, command, examples):
    s3.put(str(examples / "tensorflow-slow-input"), "bucket/slow", recursive=True)
    expected = command.table("ops", "ops", examples / "tensorflow-slow-input")

    for below in ["", "/", "/plugins/profile/run/example.xplane.pb"]:
        assert list(opscope.load("s3://bucket/slow" + below).ops()["ops"]) == expected


def test_the_command_takes_addresses(s3, python, write_trace, tmp_path):
    s3.put_file(write_trace(tmp_path / "a.json", op="s3://op", step_us=1000), "bucket/cli/a.json")
    s3.put_file(write_trace(tmp_path / "b.json", op="s3://op", step_us=3000), "bucket/cli/b.json")
    s3.pipe("bucket/cli/sizes.txt", b"7\n" * 20)

    def tables(*words):
        return json.loads(python("-m", "opscope", *words, "--format", "json").stdout)["tables"]

    changes = tables(
        "diff", "s3://bucket/cli/a.json", "s3://bucket/cli/b.json", "--match", "s3://op"
    )
    assert changes["summary"][0]["change_share"] == 2
    assert tables("shapes", "--sizes=s3://bucket/cli/sizes.txt")["buckets"][0]["size"] == 7
    said = python("-m", "opscope", "s3://bucket/nothing", status=2).stderr
    assert said == "opscope: no profile in s3://bucket/nothing: it does not exist, or holds none.\n"
    said = python("-m", "opscope", "convert", "x", "-o", "s3://bucket/out", status=2).stderr
    assert "-o takes a path on this machine" in said


def test_only_what_changed_is_fetched_again(s3, write_trace, tmp_path):
    s3.put_file(write_trace(tmp_path / "t.json", steps=3), "bucket/job/kept/trace.json")
    s3.put_file(write_trace(tmp_path / "t.json", op="aten::aa"), "bucket/job/edited/trace.json")
    s3.put_file(write_trace(tmp_path / "t.json"), "bucket/job/deleted/trace.json")
    s3.pipe({"bucket/job/model.safetensors": b"weights", "bucket/job2/trace.json": b"{}"})
    copy = _remote.fetch("s3://bucket/job")
    kept = (copy / "kept/trace.json").stat()
    assert kept.st_mtime == pytest.approx(
        s3.modified("bucket/job/kept/trace.json").timestamp(), abs=1
    )

    s3.put_file(write_trace(tmp_path / "t.json", op="aten::bb"), "bucket/job/edited/trace.json")
    s3.rm("bucket/job/deleted/trace.json")

    assert opscope.load("s3://bucket/job", run="edited").ops()["ops"][0]["name"] == "aten::bb"
    assert sorted(path.name for path in copy.iterdir()) == ["edited", "kept"]
    assert (copy / "kept/trace.json").stat().st_ino == kept.st_ino
    assert (_remote.fetch("s3://bucket/job", everything=True) / "model.safetensors").exists()


def test_wrong_credentials_are_an_error(s3, endpoint, write_trace, tmp_path):
    s3.put_file(write_trace(tmp_path / "t.json"), "bucket/locked/trace.json")
    options = {"endpoint_url": endpoint, "key": KEY, "secret": "wrong"}
    with pytest.raises(opscope.Error, match=r"^cannot fetch s3://bucket/locked: "):
        opscope.load("s3://bucket/locked", storage_options=options)
    options["secret"] = SECRET
    assert count_in(opscope.load("s3://bucket/locked", storage_options=options)) == 10


def test_serve_follows_a_bucket(s3, write_trace, tmp_path, eventually, monkeypatch):
    monkeypatch.setattr(_remote, "_FOLLOW_EVERY_S", 0.2)

    def runs():
        with build_opener(ProxyHandler({})).open(server.url.replace("?", "api/v1/runs?")) as answer:
            return [row["run"] for row in json.load(answer)["tables"]["runs"]]

    with opscope.serve("s3://bucket/live", port=0) as server:
        assert runs() == []
        s3.put_file(write_trace(tmp_path / "t.json"), "bucket/live/first/trace.json")
        eventually(lambda: runs() == ["first"])


def test_a_closed_server_fetches_nothing_more(write_trace, tmp_path, monkeypatch):
    import fsspec

    trace = write_trace(tmp_path / "trace.json")
    fsspec.filesystem("memory").pipe("/followed/trace.json", trace.read_bytes())
    begun, ended = threading.Event(), threading.Event()

    def slow_fetch(*_, **__):
        begun.set()
        time.sleep(1)
        ended.set()

    monkeypatch.setattr(_remote, "_FOLLOW_EVERY_S", 0.01)
    monkeypatch.setattr(_remote, "fetch", slow_fetch)
    with opscope.serve("memory://followed", port=0):
        assert begun.wait(60)
    assert ended.is_set()


def test_a_copy_is_private_even_in_a_cache_that_others_can_enter(
    write_trace, tmp_path, monkeypatch
):
    import fsspec

    cache = tmp_path / "cache/addresses"
    cache.mkdir(parents=True)
    cache.chmod(0o755)
    monkeypatch.setenv("OPSCOPE_CACHE", str(cache.parent))
    trace = write_trace(tmp_path / "trace.json")
    fsspec.filesystem("memory").pipe("/private/trace.json", trace.read_bytes())

    copy = _remote.fetch("memory://private")
    (entry,) = cache.iterdir()
    assert entry in copy.parents
    assert entry.stat().st_mode & 0o077 == 0


def test_other_file_systems(write_trace, tmp_path):
    import fsspec

    trace = write_trace(tmp_path / "logs/trace.json", steps=4)
    archive = shutil.make_archive(tmp_path / "archive", "zip", tmp_path, "logs")
    fsspec.filesystem("memory").pipe("/job/trace.json", trace.read_bytes())
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        for address in [
            f"file://{trace}",
            "memory://job",
            f"zip://logs::file://{archive}",
            f"http://127.0.0.1:{web.server_port}/logs/trace.json?signature=1",
        ]:
            assert count_in(opscope.load(address)) == 4, address
        web.shutdown()


def test_gs_addresses_go_through_gcsfs(python, write_trace, tmp_path, monkeypatch):
    """The server is a mock of the three calls that reading takes."""
    content = write_trace(tmp_path / "trace.json", steps=4).read_bytes()
    item = {"name": "job/run/trace.json", "bucket": "bucket", "size": str(len(content))}
    item.update(kind="storage#object", generation="1", updated="2024-05-06T07:08:09.000Z")

    class Storage(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            name = unquote(url.path.partition("/b/bucket/o")[2].lstrip("/"))
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            listing = {"kind": "storage#objects", "items": [item] * item["name"].startswith(prefix)}
            body = (
                content
                if "alt=media" in url.query
                else json.dumps(item if name else listing).encode()
            )
            self.send_response(200 if name in ("", item["name"]) else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    code = """if True:
        import opscope, os
        profile = opscope.load("gs://bucket/job", storage_options={"token": "anon"})
        (file,) = profile.info()["files"]
        print(profile.ops()["ops"][0]["count"], os.path.getmtime(file["path"]))
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Storage) as storage:
        threading.Thread(target=storage.serve_forever, daemon=True).start()
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{storage.server_port}")
        # That part of gcsfs would ask Google what kind of bucket this is.
        monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        assert python("-c", code).stdout == "4 1714979289.0\n"
        storage.shutdown()


def test_a_key_cannot_lead_out_of_the_copy():
    import fsspec

    fsspec.filesystem("memory").pipe("/odd/../../escaped.json", b"{}")
    copy = _remote.fetch("memory://odd")
    (file,) = copy.rglob("*.json")
    assert copy in file.resolve().parents


def test_a_missing_package_is_named(python):
    said = python("-S", "-m", "opscope", "gs://bucket/logs", status=2).stderr
    assert said.endswith("Run: pip install 'opscope[gcs]'\n")
    with pytest.raises(opscope.Error, match="Protocol not known"):
        opscope.load("nonsense://bucket/logs")


def test_the_command_becomes_the_program(python, command, examples, tmp_path, monkeypatch):
    assert python("-m", "opscope", examples / "jax").stdout == command.run(examples / "jax").stdout
    python("-m", "opscope", examples / "tensorflow-slow-input", "--fail-on", "high", status=1)

    stand_in = tmp_path / "program"
    stand_in.write_text('#!/bin/sh\necho "$PPID" "$@"\ngrep SigIgn /proc/$$/status\n')
    stand_in.chmod(0o755)
    monkeypatch.setenv("OPSCOPE_PROGRAM", str(stand_in))
    words = ["record", "-o", "logs", "--", "train", "memory://data", "--cluster"]
    plain = subprocess.run([stand_in, *words], capture_output=True, text=True).stdout
    assert python("-m", "opscope", *words).stdout == plain
