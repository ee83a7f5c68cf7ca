"""Hugging Face names, against a mock hub and against huggingface_hub's use of the same cache."""

import fcntl
import json
import os
import pty
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import pytest
from safetensors.numpy import save

from .mock_hub import MockHub, checksum, files_of
from .oracles import EXACT, TINY, assert_close, load_tokenizer, normal, pooled, unit

NAME, TOKEN, TEXT = "acme/encoder", "hf_OnlyForTheHub", "the river runs past the mill"
ENCODER = TINY / "bert-opset11"
FILES = files_of(ENCODER)
MODEL = FILES["model.onnx"]
BLOB = checksum("model.onnx", MODEL)
PLAIN = {name: FILES[name] for name in ["model.onnx", "tokenizer.json", "config.json"]}


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def cached(home):
    return home / "hub/models--acme--encoder"


@pytest.fixture
def hub(monkeypatch, tmp_path, home):
    for name in list(os.environ):
        if re.search("^HF_|^HUGGING|_OFFLINE$|^SSL_CERT|_CA_BUNDLE$|_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    mock = MockHub()
    monkeypatch.setenv("HF_ENDPOINT", mock.url + "/")
    monkeypatch.setenv("HF_HOME", str(home))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    mock.commit = mock.publish(NAME, FILES)
    yield mock
    mock.close()


@pytest.fixture(scope="module")
def expected():
    return unit(pooled(ENCODER, [TEXT]))[0]


@pytest.fixture
def works(run_model, expected):
    """Embeds by name, checks the vector, and gives the messages."""

    def embed(*options, name=NAME, vector=expected):
        result = run_model("embed", name, TEXT, *EXACT, *options)
        assert_close(json.loads(result.stdout)["embedding"], vector)
        return result.stderr

    return embed


def as_json(value):
    return json.dumps(value).encode()


def exported_from(origin):
    config = json.loads(FILES["config.json"]) | {"_name_or_path": origin}
    return PLAIN | {"config.json": as_json(config)}


def with_dense(weights):
    """The files of an encoder that takes its first token, then multiplies by `weights`."""
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2 Dense": "Dense"}
    modules = [{"path": path, "type": f"sentence_transformers.{k}"} for path, k in kinds.items()]
    dense = {"in_features": 32, "out_features": len(weights), "bias": False}
    return {
        "modules.json": as_json(modules),
        "sentence_early_config.json": as_json({"max_seq_length": 5}),
        "1_Pooling/config.json": as_json({"pooling_mode_cls_token": True}),
        "2 Dense/config.json": as_json(dense | {"activation_function": "torch.nn.Identity"}),
        "2 Dense/model.safetensors": save({"linear.weight": weights}),
    }


def with_external_data(tmp_path, location):
    model = onnx.load_from_string(MODEL)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    model = onnx.load(tmp_path / "m.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = location if entry.key == "location" else entry.value
    return model.SerializeToString(), (tmp_path / "m.data").read_bytes()


def asked_ranges(hub):
    return [each.headers.get("range") for each in hub.seen if each.server == "store"]


def test_only_the_needed_files_come_and_only_once(hub, works, tmp_path):
    model, data = with_external_data(tmp_path, "./weights/a+b #1.data")
    needed = {name: each for name, each in FILES.items() if name != "model.onnx"}
    needed |= {"onnx/model.onnx": model, "onnx/weights/a+b #1.data": data}
    unused = ["README.md", "model.safetensors", "onnx/model_q4.onnx", "onnx/model_q4.onnx_data"]
    hub.publish(NAME, needed | dict.fromkeys(unused, b"unused"))
    assert works() == ""
    assert hub.downloaded() == sorted(f"{NAME}:{name}" for name in needed)
    hub.seen.clear()
    works()
    assert [each.path for each in hub.seen] == [f"/api/models/{NAME}/revision/main"]


def test_tokenize_needs_no_model(hub, run_model):
    hub.publish("words", {"tokenizer.json": FILES["tokenizer.json"]})
    for name in [NAME, "words"]:
        assert run_model.json("tokenize", name, TEXT) == load_tokenizer(ENCODER).encode(TEXT).ids
    assert hub.downloaded() == [f"{NAME}:tokenizer.json", "words:tokenizer.json"]
    hub.publish("silent", {"model.onnx": MODEL})
    run_model.refuses("tokenize", "silent", TEXT, naming=["silent", "no tokenizer.json"])


@pytest.mark.parametrize(
    ("command", "model", "texts"),
    [
        ("generate", "gpt2", ["the mill", "--max-tokens", 4]),
        ("classify", "distilbert", ["the mill"]),
        ("rerank", "bert-reranker", ["the mill", "iron"]),
        ("fill-mask", "bert", ["the [MASK]"]),
    ],
)
def test_a_name_gives_its_folder_s_results(hub, run_model, command, model, texts):
    files = files_of(TINY / model)
    # The modules of the embedder that it was trained from are not this model's.
    files["config.json"] = as_json(json.loads(files["config.json"]) | {"_name_or_path": NAME})
    hub.publish("acme/other", files)
    by_name = run_model(command, "acme/other", *texts)
    assert (by_name.stdout, by_name.stderr) == (run_model(command, TINY / model, *texts).stdout, "")


def test_the_choice_of_file(hub, run_model, works):
    files = {name: each for name, each in FILES.items() if name != "model.onnx"}
    hub.publish(NAME, files)
    run_model.refuses("embed", NAME, TEXT, naming=[f"optimum-cli export onnx --model {NAME} "])
    assert hub.downloaded() == []
    hub.publish(NAME, files | {"onnx/only.onnx": MODEL})
    works()
    works("--offline")
    hub.publish(NAME, files | {"onnx/a.onnx": MODEL, "b.onnx": b"other"})
    run_model.refuses("embed", NAME, TEXT, naming=["--file", "b.onnx, onnx/a.onnx"])
    works("--file", "a.onnx")
    run_model.refuses("embed", NAME, TEXT, "--file", "../a.onnx", naming=["../a.onnx"])


def test_a_cached_variant_does_not_stand_in_for_the_default(hub, run_model, works):
    hub.publish(NAME, FILES | {"rough.onnx": MODEL})
    works("--file", "rough.onnx")
    run_model.refuses("embed", NAME, TEXT, "--offline", naming=["model.onnx is not cached"])


def test_revisions(hub, run_model, works, cached):
    by_cls = {"1_Pooling/config.json": as_json({"pooling_mode_cls_token": True})}
    newer = hub.publish(NAME, FILES | by_cls, "refs/pr/1")
    vector = unit(pooled(ENCODER, [TEXT], "cls"))[0]
    works()
    works("--revision", "refs/pr/1", vector=vector)
    assert (cached / "refs/refs/pr/1").read_text() == newer
    assert hub.downloaded().count(f"{NAME}:model.onnx") == 1
    hub.seen.clear()
    works("--revision", hub.commit)
    assert hub.seen == []
    hub.refs[NAME, "main"] = newer
    works(vector=vector)
    works("--offline", vector=vector)
    run_model.refuses("embed", NAME, TEXT, "--revision", "v9", naming=["v9", "no such revision"])
    run_model.refuses("embed", NAME, TEXT, "--revision", "../../x", naming=["not a branch"])


def test_a_copy_takes_its_origin_s_modules(hub, run_model, works, home):
    weights = normal(0, 6, 32)
    modules = with_dense(weights)
    hub.publish("maker/origin", modules | {"model.safetensors": b"unused", "tokenizer.json": b""})
    commit = hub.publish(NAME, exported_from("maker/origin"))
    vector = weights @ pooled(ENCODER, [TEXT], "cls", max_length=5)[0]
    cut = works(vector=vector)
    origin_s = [each for each in hub.downloaded() if each.startswith("maker")]
    assert origin_s == sorted(f"maker/origin:{name}" for name in modules)
    assert files_of(home / f"hub/models--acme--encoder/snapshots/{commit}").keys() == PLAIN.keys()
    hub.seen.clear()
    assert works("--offline", vector=vector) == works("--revision", commit, vector=vector) == cut
    assert hub.seen == []


@pytest.mark.parametrize("origin", ["maker/bare", str(ENCODER), "../up", 7])
def test_pooling_is_not_guessed_without_an_origin(hub, run_model, works, origin):
    hub.publish("maker/bare", {"config.json": b"{}"})
    hub.publish(NAME, exported_from(origin))
    run_model.refuses("embed", NAME, TEXT, naming=["--pooling"])
    assert works("--pooling", "mean") == ""


@pytest.mark.parametrize(
    ("status", "code"), [(400, ""), (401, ""), (403, ""), (403, "GatedRepo"), (404, "")]
)
def test_an_origin_that_cannot_be_read_is_never_skipped_in_silence(
    hub, run_model, works, status, code
):
    hub.publish(NAME, exported_from("maker/origin"))
    hub.on("GET", "maker", lambda request: request.reply(status, {"X-Error-Code": code}))
    run_model.refuses("embed", NAME, TEXT, naming=["maker/origin", f"HTTP {status}", "--pooling"])
    assert works("--pooling", "mean").count(f"HTTP {status}") == 1


def test_a_reranker_warns_of_its_origin(hub, run_model):
    files = files_of(TINY / "bert-reranker")
    files["config.json"] = as_json(json.loads(files["config.json"]) | {"_name_or_path": "a/gone"})
    hub.publish(NAME, files)
    assert "a/gone" in run_model("rerank", NAME, "the mill", "iron").stderr


@pytest.mark.parametrize("owner", ["maker/origin", NAME])
@pytest.mark.parametrize(
    "lost",
    [
        "modules.json",
        "config_sentence_transformers.json",
        "sentence_early_config.json",
        "2 Dense/model.safetensors",
    ],
)
def test_partly_cached_files_are_not_half_used(hub, run_model, works, home, owner, lost):
    modules = with_dense(normal(0, 6, 32)) | {"config_sentence_transformers.json": b"{}"}
    hub.publish("maker/origin", modules)
    hub.publish(NAME, PLAIN | modules if owner == NAME else exported_from(owner))
    whole = run_model("embed", NAME, TEXT).stdout
    [file] = home.glob(f"hub/models--{owner.replace('/', '--')}/snapshots/*/{lost}")
    file.unlink()
    run_model.refuses("embed", NAME, TEXT, "--offline", naming=[owner, f"{lost} is not cached"])
    if owner != NAME:
        assert f"{lost} is not cached" in works("--offline", "--pooling", "mean")
    assert run_model("embed", NAME, TEXT).stdout == whole


def test_an_origin_that_another_program_cached_in_part(hub, run_model):
    hub.publish("maker/origin", FILES | {"config_sentence_transformers.json": b"{}"})
    hub.publish(NAME, exported_from("maker/origin"))
    hub.on("GET", "maker", lambda request: request.reply(400))
    run_model("embed", NAME, TEXT, "--pooling", "mean")
    hub.faults.clear()
    download = "snapshot_download('maker/origin', ignore_patterns='config_*')"
    subprocess.run([sys.executable, "-c", f"from huggingface_hub import *; {download}"], check=True)
    run_model.refuses("embed", NAME, TEXT, "--offline", naming=["transformers.json is not cached"])


def test_huggingface_hub_reads_our_cache(hub, works, home):
    works()
    options = {"cache_dir": home / "hub"}
    for name, data in FILES.items():
        path = huggingface_hub.hf_hub_download(NAME, name, local_files_only=True, **options)
        assert Path(path).read_bytes() == data
        assert os.readlink(path).removeprefix("../").endswith(f"../blobs/{checksum(name, data)}")
    absent = huggingface_hub.try_to_load_from_cache(NAME, "generation_config.json", **options)
    assert absent is huggingface_hub._CACHED_NO_EXIST
    report = huggingface_hub.scan_cache_dir(home / "hub")
    assert report.warnings == []
    assert [(repo.repo_id, list(repo.refs)) for repo in report.repos] == [(NAME, ["main"])]


def test_we_read_huggingface_hub_s_cache(hub, works):
    script = f"import huggingface_hub; huggingface_hub.snapshot_download({NAME!r})"
    subprocess.run([sys.executable, "-c", script], check=True)
    hub.seen.clear()
    works("--offline")
    assert hub.seen == []
    works()
    assert hub.downloaded() == []


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"HF_HUB_CACHE": "~/a", "HF_HOME": "~/b"}, "a"),
        ({"HUGGINGFACE_HUB_CACHE": "${HOME}/a"}, "a"),
        ({"HF_HOME": "$HOME/b", "XDG_CACHE_HOME": "~/c"}, "b/hub"),
        ({"XDG_CACHE_HOME": "~/c"}, "c/huggingface/hub"),
        ({}, ".cache/huggingface/hub"),
    ],
)
def test_where_the_cache_lies(hub, run_model, monkeypatch, home, variables, folder):
    for name in ["HF_HOME", "XDG_CACHE_HOME"]:
        monkeypatch.delenv(name, raising=False)
    for name, value in (variables | {"HOME": str(home)}).items():
        monkeypatch.setenv(name, value)
    run_model("tokenize", NAME, TEXT)
    assert (home / folder / "models--acme--encoder/refs/main").read_text() == hub.commit


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "INGOT_OFFLINE"])
def test_offline(hub, run_model, works, monkeypatch, variable):
    monkeypatch.setenv(variable, "True")
    run_model.refuses("embed", NAME, TEXT, naming=[NAME, variable])
    assert hub.seen == []
    monkeypatch.setenv(variable, "0")
    works()
    hub.seen.clear()
    monkeypatch.setenv(variable, "1")
    assert works() == ""
    assert hub.seen == []


@pytest.mark.parametrize(
    "variable", ["HF_ENDPOINT", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"]
)
def test_a_bad_variable_is_named(hub, run_model, monkeypatch, variable):
    monkeypatch.setenv(variable, "not one")
    run_model.refuses("embed", NAME, TEXT, naming=[variable, "expected"])


def test_other_tests_cannot_download():
    assert os.environ["INGOT_OFFLINE"] == "1"


@pytest.mark.parametrize(
    "fault",
    [
        "refused",
        "portal",
        "no store",
        *(pytest.param(f, marks=pytest.mark.slow) for f in ["busy", "silent"]),
    ],
)
def test_a_cached_model_outlives_the_hub(hub, run_model, works, monkeypatch, fault):
    works()
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1" if fault == "silent" else "60")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        if fault == "refused":
            monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
            run_model.refuses("embed", "acme/other", TEXT, naming=["acme/other", "cannot reach"])
        elif fault == "no store":
            hub.publish(NAME, FILES | {"model.onnx": b"newer"})
            hub.on("GET", "/blob/", lambda request: request.reply(400))
        else:
            answers = {
                "busy": lambda request: request.reply(503),
                "portal": lambda request: request.reply(200, body=b"<html>Log in</html>"),
                "silent": lambda request: hub.closing.wait(),
            }
            hub.on("GET", "", answers[fault])
        assert "using the cached copy" in works()


def test_a_local_path_wins(hub, run_model, works):
    hub.publish(NAME, {"model.onnx": b"not the local one"})
    shutil.copytree(ENCODER, NAME)
    assert works() == ""
    assert "revision" in works("--revision", "v1")
    for path in ["./acme/absent", "acme/absent/", "acme/absent.onnx", "a/b/c", "acme/a b", ""]:
        run_model.refuses("embed", path, TEXT, naming=[path, "No such file"])
    Path("dangling").symlink_to("nowhere")
    run_model.refuses("embed", "dangling", TEXT, naming=["dangling"])
    assert hub.seen == []


@pytest.mark.parametrize("typed", ["acme/encodr", "amce/Encoder", "./acme/encoders"])
def test_a_mistyped_path(hub, run_model, home, typed):
    Path(NAME).mkdir(parents=True)
    run_model.refuses("embed", typed, TEXT, naming=[typed, "No such file", f"{NAME}?"])
    assert not home.exists()


@pytest.mark.parametrize("source", ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "file"])
def test_the_token_goes_to_the_hub_alone(hub, run_model, works, monkeypatch, home, source):
    hub.tokens[NAME] = TOKEN
    run_model.refuses("embed", NAME, TEXT, naming=["private", "HF_TOKEN"])
    hub.seen.clear()
    home.mkdir()
    (home / "token").write_text(f"{TOKEN}\n" if source == "file" else "hf_older")
    monkeypatch.setenv(source, TOKEN)
    # The store sends the request back, to an address of its own choice.
    hub.on("GET", "/blob/", lambda request: request.reply(302, {"Location": f"{hub.url}/back"}))
    hub.on("GET", "/back", lambda request: request.send_file(MODEL))
    assert TOKEN not in works("-v")
    without = [each.path for each in hub.seen if TOKEN not in str(each.headers)]
    assert without == [f"/blob/{BLOB}", "/back"]
    assert not [name for name, data in files_of(home / "hub").items() if TOKEN.encode() in data]


def test_no_secret_is_in_a_message(hub, run_model, monkeypatch):
    def echo(request):
        said = request.headers["Authorization"]
        request.reply(403, {"X-Error-Code": "GatedRepo", "X-Error-Message": said}, said.encode())

    def message():
        return run_model("embed", NAME, TEXT, "-v", status=2).stderr

    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\r\nX-More: 1")
    assert "HF_TOKEN" in message() and TOKEN not in message()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("//", f"//user:{TOKEN}@"))
    hub.on("GET", "/blob/", lambda request: request.reply(400))
    assert "model.onnx" in message() and "sig=" not in message()
    hub.on("GET", "", echo)
    assert "accept its terms" in message() and TOKEN not in message()
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    hub.faults.clear()
    hub.seen.clear()
    run_model("tokenize", NAME, TEXT)
    assert not [each for each in hub.seen if TOKEN in str(each.headers)]


def test_certificates_are_always_verified(hub, run_model, monkeypatch, tmp_path):
    def certificate(name, subject):
        folder = tmp_path / name
        folder.mkdir()
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", f"/CN={name}"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName={subject}"]
        pair = subprocess.run([*command, "-keyout", "-"], check=True, capture_output=True).stdout
        (folder / "pair.pem").write_bytes(pair)
        subprocess.run(["openssl", "rehash", folder], check=True)
        return folder / "pair.pem"

    own, other = certificate("own", "IP:127.0.0.1"), certificate("other", "DNS:other.invalid")
    monkeypatch.setenv("HF_ENDPOINT", hub.serve("hub", other))
    monkeypatch.setenv("CURL_CA_BUNDLE", str(other))
    run_model.refuses("tokenize", NAME, TEXT, naming=["not trusted"])
    monkeypatch.setenv("HF_ENDPOINT", hub.serve("hub", own))
    for bundle, cause in [
        (other, "not trusted"),
        ("absent.pem", "absent.pem"),
        ("", "not trusted"),
    ]:
        monkeypatch.setenv("CURL_CA_BUNDLE", str(bundle))
        run_model.refuses("tokenize", NAME, TEXT, naming=[cause])
    assert hub.seen == []
    for variable in ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"]:
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(own.parent if variable.endswith("DIR") else own))
            assert run_model("tokenize", NAME, TEXT).stderr == ""
    monkeypatch.setenv("SSL_CERT_FILE", str(own))
    run_model.refuses("embed", NAME, TEXT, naming=["not HTTPS"])
    assert asked_ranges(hub) == []


@pytest.mark.parametrize(("target", "cause"), [("file", "not HTTPS"), ("loop", "redirects over")])
def test_bad_redirects(hub, run_model, target, cause):
    location = (ENCODER / "model.onnx").as_uri() if target == "file" else "/blob/again"
    hub.on("GET", "/blob/", lambda request: request.reply(302, {"Location": location}))
    run_model.refuses("embed", NAME, TEXT, naming=[cause])


def test_no_name_leads_out_of_the_cache(hub, run_model, works, tmp_path, cached):
    outside = "../../../../../escaped"
    model, data = with_external_data(tmp_path, f"{outside}.data")
    before = set(tmp_path.iterdir()) | {tmp_path / "home"}
    strays = [f"{outside}.onnx", f"{tmp_path}/escaped.onnx", "a/../../b.onnx", "a\\..\\b.onnx"]
    hub.publish(NAME, dict.fromkeys(strays, MODEL))
    run_model.refuses("embed", NAME, TEXT, naming=["no .onnx file"])
    run_model.refuses("tokenize", NAME, TEXT, "--file", strays[0], naming=["has no"])
    hub.publish(NAME, FILES | {"model.onnx": model, f"{outside}.data": data})
    run_model.refuses("embed", NAME, TEXT, naming=["external data", "leaves"])
    modules = as_json([{"path": outside, "type": "sentence_transformers.Pooling"}])
    hub.publish(NAME, FILES | {"modules.json": modules, f"{outside}/config.json": b"{}"})
    run_model.refuses("embed", NAME, TEXT, naming=["leaves"])
    assert not [name for name in hub.downloaded() if "escaped" in name]

    shutil.rmtree(cached)
    hub.on("HEAD", "", lambda request: request.reply(200, {"ETag": outside}, b"bytes"))
    run_model.refuses("embed", NAME, TEXT, naming=["no checksum"])
    listing = as_json({"sha": outside, "siblings": [{"rfilename": "model.onnx"}]})
    hub.on("GET", "/api/models", lambda request: request.reply(200, body=listing))
    run_model.refuses("embed", NAME, TEXT, naming=["commit"])
    (cached / "refs").mkdir(parents=True)
    (cached / "refs/main").write_text("..")
    run_model.refuses("embed", NAME, TEXT, "--offline", naming=["not in"])
    assert set(tmp_path.iterdir()) == before


def test_a_listing_has_a_limit(hub, run_model):
    hub.on("GET", "", lambda request: request.reply(200, body=b" " * (33 << 20)))
    run_model.refuses("embed", NAME, TEXT, naming=["32 MiB"])


def test_a_broken_download_goes_on_where_it_stopped(hub, works):
    hub.on("GET", "/blob/", lambda request: request.send_file(MODEL, sent=30_000))
    works()
    assert asked_ranges(hub) == [None, *(f"bytes={n}-" for n in range(30_000, len(MODEL), 30_000))]


@pytest.mark.parametrize(
    ("part", "honours_range", "ranges"),
    [
        (MODEL[:1000], True, ["bytes=1000-"]),
        (MODEL[:1000], False, ["bytes=1000-"]),
        (MODEL, True, []),
        (MODEL + b"more", True, [None]),
        (b"x" * 1000, True, ["bytes=1000-", None]),
    ],
    ids=["start", "range ignored", "whole", "too long", "damaged"],
)
def test_what_another_process_left(hub, works, cached, part, honours_range, ranges):
    (cached / "blobs").mkdir(parents=True)
    (cached / f"blobs/{BLOB}.incomplete").write_bytes(part)
    if not honours_range:
        hub.on("GET", "/blob/", lambda request: request.reply(200, body=MODEL))
    works()
    assert asked_ranges(hub) == ranges
    assert not list(cached.glob("blobs/*.incomplete"))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.onnx", lambda data: data[::-1], "checksum"),
        ("config.json", lambda data: data[::-1], "checksum"),
        ("model.onnx", lambda data: data * 2, "more than"),
        ("model.onnx", lambda data: data[:-1], "sent"),
    ],
)
def test_wrong_bytes_are_never_used(hub, run_model, works, cached, name, change, cause):
    pattern = "/blob/" if name == "model.onnx" else f"/api/cached.*/{name}"
    hub.on("GET", pattern, lambda request: request.reply(200, body=change(FILES[name])))
    run_model.refuses("embed", NAME, TEXT, naming=[name, cause])
    assert not (cached / "blobs" / checksum(name, FILES[name])).exists()
    hub.faults.clear()
    works()


def test_a_stalled_download_ends_and_is_resumed(hub, run_model, works, monkeypatch):
    def stall(request):
        hub.faults[:] = [("/blob/", "GET", lambda request: request.reply(400))]
        request.send_file(MODEL, sent=5000)
        hub.closing.wait()

    run_model("tokenize", NAME, TEXT)
    hub.on("GET", "/blob/", stall)
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
        run_model.refuses("embed", NAME, TEXT, naming=["model.onnx"])
    hub.faults.clear()
    works()
    assert asked_ranges(hub) == [None, "bytes=5000-", "bytes=5000-"]


@pytest.mark.slow
def test_a_suspended_process_does_not_blame_the_hub(hub, run_model, monkeypatch):
    def suspend(request):
        hub.faults.clear()
        process.send_signal(signal.SIGSTOP)
        hub.closing.wait(4)
        process.send_signal(signal.SIGCONT)
        hub.closing.wait(0.1)
        request.as_usual()

    hub.on("GET", "/blob/", suspend)
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "3")
    process = subprocess.Popen([run_model.program, "embed", NAME, TEXT], stdout=subprocess.DEVNULL)
    assert process.wait() == 0


def test_no_room(hub, run_model, works):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    command = [run_model.program, "embed", NAME, TEXT]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (result.returncode, "no room" in result.stderr) == (2, True)
    works()


def test_a_blob_that_was_removed_comes_again(hub, works, cached):
    works()
    (cached / "blobs" / BLOB).unlink()
    works()
    assert len(asked_ranges(hub)) == 2


def test_processes_share_one_download(hub, run_model, home):
    """The lock is the one that huggingface_hub takes."""
    asked = threading.Semaphore(0)
    hub.on("HEAD", "model.onnx", lambda request: (request.as_usual(), asked.release()))
    locks = home / "hub/.locks/models--acme--encoder"
    locks.mkdir(parents=True)
    with (locks / f"{BLOB}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = [run_model.program, "embed", NAME, TEXT]
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
        assert all(asked.acquire(timeout=120) for _ in processes)
        with pytest.raises(subprocess.TimeoutExpired):
            processes[0].wait(0.3)
        assert asked_ranges(hub) == []
    outputs = [process.communicate()[0].decode() for process in processes]
    assert outputs == [run_model("embed", ENCODER, TEXT).stdout] * 3
    assert hub.downloaded() == sorted(f"{NAME}:{name}" for name in FILES)


def test_a_terminal_shows_a_bar(hub, run_model):
    drawn = threading.Event()

    def pause(request):
        request.send_file(MODEL, sent=len(MODEL) // 2 + 1)
        drawn.wait(60)
        request.wfile.write(MODEL[len(MODEL) // 2 + 1 :])

    hub.on("GET", "/blob/", pause)
    screen, terminal = pty.openpty()
    command = [run_model.program, "embed", NAME, TEXT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"[" + b"#" * 15 + b" " * 15 + b"] 0.1 of 0.1 MB, model.onnx" not in shown:
            shown += os.read(screen, 4096)
        drawn.set()
        assert json.loads(process.communicate()[0])["embedding"]
    assert os.read(screen, 4096).endswith(b"\r\x1b[K")
    os.close(screen)


PROGRESS_SCRIPT = """
import sys, ingot
name, calls = sys.argv[1], []

def stop(file, done, total):
    if file == "model.onnx" and done > 0:
        raise KeyError(total)

try:
    ingot.Model(name, progress=stop)
except KeyError as stopped:
    print(stopped)
for _ in range(2):
    ingot.Model(name, revision="main", progress=lambda *call: calls.append(call))
    print({file for file, *_ in calls}, calls[0][1] > 0, calls == sorted(calls), *calls[-1][1:])
    calls[:] = [("cached", 0, 0)]
print(ingot.Tokenizer(name, offline=True).encode("a").ids)
"""


def test_a_host_follows_a_download_and_can_cancel_it(hub, build_dir, monkeypatch):
    """Python's callback goes through those of C++ and C."""
    hub.on("GET", "/blob/", lambda request: request.send_file(MODEL, sent=30_000))
    monkeypatch.setenv("PYTHONPATH", str(build_dir / "python"))
    assert subprocess.check_output(
        [sys.executable, "-c", PROGRESS_SCRIPT, NAME], text=True
    ).splitlines() == [
        str(len(MODEL)),
        f"{{'model.onnx'}} True True {len(MODEL)} {len(MODEL)}",
        "{'cached'} False True 0 0",
        str(load_tokenizer(ENCODER).encode("a").ids),
    ]


def test_libcurl_is_loaded_only_for_a_request(hub, run_model, works, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    assert "libcurl" in works()
    assert "libcurl" not in works("--offline") + works(name=ENCODER)
    assert "libcurl" not in works("--revision", hub.commit)


@pytest.mark.slow
def test_a_real_copy_gives_sentence_transformers_vector(run_model, monkeypatch, home):
    from sentence_transformers import SentenceTransformer

    texts = ["hello", "a long text that is cut at the origin's limit, " * 40]
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
    monkeypatch.delenv("INGOT_OFFLINE")
    monkeypatch.setenv("HF_HUB_CACHE", str(home))
    lines = run_model.json_lines("embed", "Xenova/all-MiniLM-L6-v2", *texts, *EXACT)
    assert_close(np.array([line["embedding"] for line in lines]), vectors)
