"""The hub's client, against a local server and beside Hugging Face's own client."""

import json
import os
import random
import resource
import shutil
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.utils import WeakFileLock

from local_hub import LocalHub, etag_of
from programs import BIN, run, write_classes

MODEL = "hf:owner/model"
NAME = "model.safetensors"
INDEX = "model.safetensors.index.json"
WEIGHTS = random.Random(0).randbytes(300_000)
FILES = {"config.json": b'{"model_type": "vit"}', "preprocessor_config.json": b"{}", NAME: WEIGHTS}
TOKEN = "hf_made_up_for_this_test"
AT_ONCE = {"Retry-After": 0}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home" / "hub"


@pytest.fixture
def servers():
    started = []

    def start(**options):
        started.append(LocalHub(**options))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture(autouse=True)
def hub(servers, cache, monkeypatch):
    """Every test ends with a check that the cache holds no bad file and no token."""
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    server = servers()
    server.publish(FILES)
    monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
    monkeypatch.setenv("HF_HOME", str(cache.parent))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    yield server
    for path in cache.glob("*/snapshots/*/*"):
        assert path.read_bytes() == server.commits[path.parent.name][path.name]
    for path in cache.glob("*/blobs/*"):
        if len(path.name) in (40, 64):
            assert path.name in (etag_of(name, path.read_bytes()) for name in (NAME, INDEX))
    for path in cache.rglob("*"):
        assert path.is_dir() or TOKEN.encode() not in path.read_bytes()


def start(*arguments, preexec_fn=None, **variables):
    return subprocess.Popen(
        [BIN / "passl_hub_fetch", *(arguments or [MODEL])],
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=preexec_fn,
    )


def finish(process, status=0):
    """Returns the path of the weights, or the messages of a run that should fail."""
    output, messages = process.communicate(timeout=60)
    assert process.returncode == status, messages
    assert TOKEN not in output + messages
    assert "signature" not in messages
    return messages if status else Path(output.splitlines()[-1])


def fetch(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def python_fetch(hub, cache, name, **options):
    options.update(cache_dir=cache, endpoint=hub.url, token=False)
    return Path(huggingface_hub.hf_hub_download("owner/model", name, **options))


def big_files(cache):
    return [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size > 1000]


def index_of(*shards):
    return json.dumps({"weight_map": {f"w{i}": name for i, name in enumerate(shards)}}).encode()


def test_only_the_needed_files_are_fetched_and_only_once(hub):
    commit = hub.publish({**FILES, "pytorch_model.bin": b"pickle", "modeling.py": b"code"})
    process = start()
    *progress, weights = process.communicate()[0].splitlines()
    assert progress[-1] == f"{NAME} 300000 300000"
    assert sorted(path.name for path in Path(weights).parent.iterdir()) == sorted(FILES)
    hub.seen.clear()
    assert fetch() == fetch(f"{MODEL}@{commit}") == fetch(HF_HUB_OFFLINE="yes") == Path(weights)
    assert [seen.method for seen in hub.seen] == ["HEAD"]


def test_a_pickle_is_the_last_resort(hub, cache):
    commit = hub.publish({"pytorch_model.bin": WEIGHTS})
    assert fetch().name == fetch(HF_HUB_OFFLINE="1").name == "pytorch_model.bin"
    known = huggingface_hub.try_to_load_from_cache("owner/model", NAME, cache, commit)
    assert known is huggingface_hub._CACHED_NO_EXIST
    hub.publish({"config.json": b"{}", "model.onnx": b"graph"})
    assert "neither model.safetensors nor" in fetch(status=2)


def test_preprocessing_may_be_in_the_processors_file(hub):
    files = {"config.json": b"{}", "processor_config.json": b'{"image_processor": {}}', NAME: b"w"}
    hub.publish(files)
    assert sorted(path.name for path in fetch().parent.iterdir()) == sorted(files)
    assert fetch(HF_HUB_OFFLINE="1").name == NAME


def test_shards(hub):
    shards = {"a.safetensors": WEIGHTS, "b.safetensors": WEIGHTS[::-1]}
    hub.publish({INDEX: index_of(*shards, "a.safetensors"), **shards})
    hub.spoil("GET", "b.safetensors", times=1, status=403)
    fetch(status=2)
    assert "its weights" in fetch(f"{MODEL}@{hub.refs['main']}", status=2, HF_HUB_OFFLINE="1")
    assert sorted(path.name for path in fetch().parent.iterdir()) == [*shards, INDEX]
    assert len(hub.downloads("a.safetensors")) == 1
    hub.publish({INDEX: index_of("c.safetensors")})
    assert "lacks the shard c.safetensors" in fetch(status=2)


def test_revisions(hub):
    first = fetch()
    hub.publish({**FILES, NAME: WEIGHTS[::-1]}, "refs/pr/1")
    assert fetch(f"{MODEL}@refs/pr/1").read_bytes() == WEIGHTS[::-1]
    assert fetch(f"{MODEL}@refs/pr/1", HF_HUB_OFFLINE="1").read_bytes() == WEIGHTS[::-1]
    moved = hub.publish({**FILES, "config.json": b"{}"})
    assert fetch().parent.name == moved != first.parent.name
    assert len(hub.downloads(NAME)) == 2  # the last commit shares its weights with the first


def test_a_failed_update_leaves_the_old_model_for_offline_use(hub):
    old = fetch()
    hub.publish({**FILES, NAME: WEIGHTS[::-1]})
    hub.spoil("GET", NAME, status=500, headers=AT_ONCE)
    assert "status 500" in fetch(status=1)
    assert fetch(HF_HUB_OFFLINE="1") == old


def test_a_model_can_be_refused_before_its_weights_are_fetched(hub):
    assert "refused" in fetch(MODEL, "--refuse-config", status=2)
    assert not hub.downloads(NAME)


def test_a_cut_download_is_resumed(hub):
    hub.spoil("GET", NAME, times=2, cut=100_000)
    assert fetch().read_bytes() == WEIGHTS
    ranges = [seen.headers.get("Range") for seen in hub.downloads(NAME)]
    assert ranges == [None, "bytes=100000-", "bytes=200000-"]


def test_a_stalled_download_is_resumed(hub):
    hub.spoil("GET", NAME, times=1, cut=0, gate=threading.Event())
    assert fetch(HF_HUB_DOWNLOAD_TIMEOUT="1").read_bytes() == WEIGHTS
    assert len(hub.downloads(NAME)) == 2


def test_a_killed_download_is_resumed_by_the_next_run(hub):
    hub.spoil("GET", NAME, times=1, cut=100_000, gate=threading.Event())
    process = start()
    assert f"{NAME} 100000 300000\n" in process.stdout
    process.kill()
    process.communicate()
    assert "does not hold" in fetch(status=2, HF_HUB_OFFLINE="1")
    assert fetch().read_bytes() == WEIGHTS
    assert hub.downloads(NAME)[-1].headers["Range"] == "bytes=100000-"


@pytest.mark.parametrize("left", [b"wrong", WEIGHTS, WEIGHTS + b"more"], ids=len)
@pytest.mark.parametrize("has_ranges", [True, False])
def test_any_leftover_ends_in_the_right_file(hub, cache, left, has_ranges):
    partial = cache / "models--owner--model" / "blobs" / f"{etag_of(NAME, WEIGHTS)}.incomplete"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(left)
    if not has_ranges:
        hub.spoil("GET", NAME, status=200, body=WEIGHTS, headers={"Content-Range": ""})
    assert fetch().read_bytes() == WEIGHTS
    assert not partial.exists()


@pytest.mark.parametrize("name", ["config.json", NAME])
def test_a_wrong_checksum(hub, cache, name):
    hub.spoil("GET", name, times=3, body=FILES[name][::-1])
    assert "wrong checksum" in fetch(status=1)
    assert not list(cache.rglob(name)) + list(cache.rglob("*.incomplete")) + big_files(cache)
    assert fetch().read_bytes() == WEIGHTS


def test_a_mirror_without_checksums_is_pointed_out(hub):
    hub.spoil("HEAD", NAME, headers={"ETag": 'W/"abc-2"'})
    process = start()
    assert "only its size is checked" in process.communicate()[1]
    assert process.returncode == 0


def test_a_failed_write_leaves_nothing(cache):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "Free some space" in fetch(status=1, preexec_fn=limit_files)
    assert not big_files(cache)


def test_a_file_too_large_for_the_disk_is_not_begun(hub):
    hub.spoil("HEAD", NAME, headers={"X-Linked-Size": 2**62})
    assert "Free some space" in fetch(status=1)
    assert not hub.downloads(NAME)


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [(401, "", "token in HF_TOKEN"), (403, "GatedRepo", "Accept its terms")],
)
def test_a_refusal_is_explained_and_not_retried(hub, cache, status, code, words):
    headers = {"X-Error-Code": code, "X-Error-Message": f"Bad token {TOKEN}"}
    hub.spoil("HEAD", "config.json", status=status, headers=headers)
    assert words in fetch(status=2)
    assert "set HF_TOKEN" in fetch(status=2, HF_TOKEN="")
    assert len(hub.seen) == 2
    assert not cache.exists()


def test_what_does_not_exist(hub, cache):
    assert "no model owner/other" in fetch("hf:owner/other", status=2)
    assert "no revision 'v2'" in fetch(f"{MODEL}@v2", status=2)
    hub.faults.append(lambda _, reply: reply.headers.clear())  # as some mirrors answer
    assert "no model owner/other" in fetch("hf:owner/other", status=2)
    assert not cache.exists()


def test_too_many_requests(hub, cache):
    hub.spoil("HEAD", "config.json", times=1, status=429, headers={"RateLimit": '"a";r=0;t=3600'})
    assert "60 minutes" in fetch(status=1)
    hub.spoil("GET", NAME, times=6, status=429, body=b"slow down", headers=AT_ONCE)
    assert "too many requests" in fetch(status=1)
    assert not list(cache.rglob("*.incomplete"))
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    hub.spoil("HEAD", NAME, times=1, status=429, headers=past)
    hub.spoil("GET", NAME, times=1, status=429, headers={"Retry-After": 1})
    process = start()
    messages = process.communicate()[1]
    assert process.returncode == 0
    assert "again in 0 s" in messages
    assert "again in 1 s" in messages


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_token_goes_to_no_other_host_or_port(hub, servers, host):
    store = servers()
    store.url = store.url.replace("127.0.0.1", host)
    hub.redirect_weights_to(store)
    store.spoil("GET", NAME, times=1, status=403, headers=AT_ONCE)  # an expired signature
    store.spoil("GET", NAME, times=2, cut=1000)
    assert fetch().read_bytes() == WEIGHTS
    assert {seen.headers.get("Authorization") for seen in hub.seen} == {f"Bearer {TOKEN}"}
    assert len(store.seen) == 3
    assert TOKEN not in repr(store.seen)


def test_the_token_file(hub, cache):
    cache.parent.mkdir()
    (cache.parent / "token").write_text("hf_from_the_file\n")
    fetch(HF_TOKEN="")
    assert hub.seen[-1].headers["Authorization"] == "Bearer hf_from_the_file"
    fetch(HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert "Authorization" not in hub.seen[-1].headers
    assert "special character" in fetch("hf:owner/other", status=2, HF_TOKEN=f"{TOKEN}\nA: b")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_https(hub, servers, tmp_path):
    certificate, key = str(tmp_path / "certificate.pem"), str(tmp_path / "key.pem")
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command.split() + options, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    secure = servers(tls=tls)
    secure.publish(FILES)
    assert "SSL_CERT_FILE" in fetch(status=1, HF_ENDPOINT=secure.url)
    assert not secure.seen
    secure.redirect_weights_to(hub)
    assert "not HTTPS" in fetch(status=1, HF_ENDPOINT=secure.url, SSL_CERT_FILE=certificate)
    assert not hub.seen
    secure.store = None
    assert fetch(HF_ENDPOINT=secure.url, SSL_CERT_FILE=certificate).read_bytes() == WEIGHTS


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_a_proxy(hub, servers, variable):
    proxy = servers()
    proxy.publish(FILES)
    fetch(**{variable: proxy.url})
    assert not hub.seen
    fetch(**{variable: proxy.url}, NO_PROXY="127.0.0.1")
    assert hub.seen


@pytest.mark.parametrize(
    "text",
    ["hf:model", "hf:../model", "hf:a/b/c", "hf:a--b/c", f"{MODEL}@", f"{MODEL}@a/../../b"],
)
def test_a_malformed_name(hub, text):
    assert "hf:OWNER/NAME" in fetch(text, status=2)
    assert not hub.seen


@pytest.mark.parametrize("header", ["ETag", "X-Repo-Commit"])
def test_a_servers_names_stay_inside_the_cache(hub, cache, header):
    hub.spoil("HEAD", "config.json", headers={header: "../../../outside"})
    assert "does not answer like a hub" in fetch(status=1)
    assert not cache.parent.exists()


@pytest.mark.parametrize("shard", ["../outside.safetensors", "weights.bin", 7])
def test_an_index_names_only_shards_beside_it(hub, shard):
    hub.publish({INDEX: index_of(shard)})
    assert "not a .safetensors file beside it" in fetch(status=2)
    assert hub.seen[-1].name == INDEX


def test_a_redirect_leads_only_to_the_web(hub, tmp_path):
    (tmp_path / "local").write_bytes(WEIGHTS)
    hub.spoil("GET", NAME, times=1, status=302, headers={"Location": f"file://{tmp_path}/local"})
    assert "not HTTPS" in fetch(status=1)
    hub.spoil("GET", NAME, status=302, body=b"", headers={"Location": NAME})
    assert "redirects more than" in fetch(status=1)


def test_without_a_network(hub):
    weights = fetch()
    hub.close()
    output, messages = start().communicate()
    assert output == f"{weights}\n"
    assert "Using the cached copy" in messages
    assert "Trying again" not in messages
    assert "Check the network" in fetch("hf:owner/other", status=1)


def test_a_cancellation_does_not_fall_back_on_the_cache():
    fetch()
    assert fetch(MODEL, "--cancel", status=1) == "cancelled\n"


def test_several_processes_download_once(hub):
    gate = threading.Event()
    hub.spoil("GET", NAME, cut=1000, gate=gate)
    first = start()
    first.stdout.readline()
    others = [start() for _ in range(3)]
    for process in others:
        assert "Waiting for another process" in process.stderr.readline()
    gate.set()
    assert len({finish(process) for process in [first, *others]}) == 1
    assert [len(hub.downloads(name)) for name in FILES] == [1, 1, 1]


def test_we_wait_for_the_python_clients_lock(hub, cache):
    lock = cache / ".locks" / "models--owner--model" / f"{etag_of(NAME, WEIGHTS)}.lock"
    lock.parent.mkdir(parents=True)
    with WeakFileLock(lock):
        process = start()
        assert "Waiting for another process" in process.stderr.readline()
        assert not hub.downloads(NAME)
    assert finish(process).read_bytes() == WEIGHTS


def test_the_python_client_uses_our_download(hub, cache):
    weights = fetch()
    assert python_fetch(hub, cache, NAME, local_files_only=True) == weights
    assert python_fetch(hub, cache, NAME) == weights
    assert len(hub.downloads(NAME)) == 1
    survey = huggingface_hub.scan_cache_dir(cache)
    assert not survey.warnings
    assert [(repo.nb_files, list(repo.refs)) for repo in survey.repos] == [(3, ["main"])]


def test_we_use_the_python_clients_download(hub, cache):
    python_fetch(hub, cache, "config.json")
    weights = python_fetch(hub, cache, NAME)
    assert "its preprocessor_config.json" in fetch(status=2, HF_HUB_OFFLINE="1")
    python_fetch(hub, cache, "preprocessor_config.json")
    assert fetch(HF_HUB_OFFLINE="1") == fetch() == weights
    assert [len(hub.downloads(name)) for name in FILES] == [1, 1, 1]


def test_a_deleted_blob_is_fetched_again():
    fetch().resolve().unlink()
    assert fetch().read_bytes() == WEIGHTS


def test_passl_embed_reads_a_model_from_the_hub(hub, tmp_path):
    import timm  # which takes seconds, and no other test needs

    folder = tmp_path / "model"
    folder.mkdir()
    model = timm.create_model("resnet18", num_classes=2)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    hub.publish({path.name: path.read_bytes() for path in folder.iterdir()})
    data = write_classes(tmp_path / "images", ["a"], 2)

    def features(checkpoint, name):
        output = tmp_path / f"{name}.npy"
        run("passl_embed", "--checkpoint", checkpoint, "--data", data, "--output", output)
        return np.load(output)

    expected = features(folder, "folder")
    assert np.array_equal(features(MODEL, "online"), expected)
    hub.close()
    assert np.array_equal(features(MODEL, "offline"), expected)
