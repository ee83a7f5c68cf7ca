"""`-o DIR/`: shards with ids, which resume to the bytes of a run that never stopped."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from .oracles import EXACT, TINY, assert_close, pooled, unit, update_json

ENCODER = TINY / "bert-opset11"
SAMPLE = Path(__file__).parent / "shards-v1"
JOBS = {"embed": ENCODER, "classify": TINY / "distilbert", "score": TINY / "gpt2"}
LEVELS = ["exact", "high", "fast"]
WORDS = ["the", "mill", "river", "iron", "grain", "road", "north", "café", "smith", "and"]


def some_texts(count):
    rng = random.Random(count)
    return [" ".join(rng.choices(WORDS, k=rng.randrange(5))) for _ in range(count)]


def as_lines(texts):
    return "".join(text + "\n" for text in texts).encode()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def read_lines(folder, pattern):
    paths = sorted(folder.glob(pattern))
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def read_vectors(folder):
    return np.concatenate([np.load(path) for path in sorted(folder.glob("part-*.npy"))])


class Job:
    def __init__(self, run_model, scratch, count, size, command="embed", options=(), name="out"):
        self.run_model, self.folder, self.input = run_model, scratch / name, scratch / "texts.txt"
        self.texts, self.command, self.model = some_texts(count), command, JOBS[command]
        self.input.write_bytes(as_lines(self.texts))
        self.options = ["--shard-size", size, *options]

    def arguments(self, *more, piped=False):
        files = ["--input", "-" if piped else self.input, "-o", f"{self.folder}/"]
        return [str(each) for each in (self.command, self.model, *files, *self.options, *more)]

    def run(self, *more, stdin=None):
        result = self.run_model(*self.arguments(*more, piped=stdin is not None), stdin=stdin or b"")
        assert result.stdout == ""
        return contents(self.folder)

    def refuses(self, *more, naming, stdin=None):
        before = contents(self.folder)
        arguments = self.arguments(*more, piped=stdin is not None)
        self.run_model.refuses(*arguments, naming=naming, stdin=stdin or b"")
        assert contents(self.folder) == before

    def start(self, piped=False, **options):
        command = [self.run_model.program, *self.arguments(piped=piped)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, **options)

    def manifest(self):
        return json.loads((self.folder / "manifest.json").read_text())

    def wait_for_rows(self, process, rows):
        while not (self.folder / "manifest.json").exists() or self.manifest()["rows"] < rows:
            assert process.poll() in (None, 0)
            time.sleep(0.001)

    def run_until_disk_is_full(self):
        """One long id makes a file of the third shard too large."""
        ids = ["x" * 5000 if row == 25 else row for row in range(len(self.texts))]
        lines = (json.dumps({"id": i, "text": t}) for i, t in zip(ids, self.texts, strict=True))
        self.input.write_bytes(as_lines(lines))
        self.options += ["--id-field", "id"]

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

        with self.start(preexec_fn=limit, stderr=subprocess.PIPE) as process:
            assert b"part-000002" in process.stderr.read()
        assert process.returncode == 2
        assert (self.manifest()["rows"], self.manifest()["complete"]) == (20, False)
        return self


@pytest.fixture
def job(run_model, tmp_path):
    return lambda *arguments, **options: Job(run_model, tmp_path, *arguments, **options)


@pytest.mark.parametrize(("count", "sizes"), [(25, [10, 10, 5]), (20, [10, 10]), (1, [1])])
def test_vectors_and_their_ids(job, count, sizes):
    embed = job(count, 10, options=EXACT)
    files = embed.run()
    assert [len(np.load(path)) for path in sorted(embed.folder.glob("*.npy"))] == sizes
    assert_close(read_vectors(embed.folder), unit(pooled(ENCODER, embed.texts)))
    assert read_lines(embed.folder, "part-*.ids.jsonl") == list(range(count))
    wanted = {"version": 1, "rows": count, "shards": len(sizes), "dimensions": 32, "complete": True}
    assert wanted.items() <= embed.manifest().items()
    times = [path.stat().st_mtime_ns for path in sorted(embed.folder.iterdir())]
    assert embed.run() == embed.run(stdin=embed.input.read_bytes()) == files
    assert [path.stat().st_mtime_ns for path in sorted(embed.folder.iterdir())] == times


def test_arguments_a_pipe_and_a_file_give_the_same_bytes(run_model, job, tmp_path):
    files = job(25, 10).run()
    assert job(25, 10, name="piped").run(stdin=as_lines(some_texts(25))) == files
    run_model("embed", ENCODER, *some_texts(25), "-o", f"{tmp_path}/a/b/", "--shard-size", 10)
    assert contents(tmp_path / "a/b") == files


def test_no_texts_give_no_shards(job):
    embed = job(0, 10)
    assert embed.run().keys() == {".lock", "manifest.json"}
    assert embed.manifest()["complete"]


@pytest.mark.parametrize("command", ["classify", "score"])
def test_lines_are_those_of_standard_output(run_model, job, command):
    each = job(25, 10, command)
    each.run()
    printed = run_model.json_lines(command, each.model, "--input", each.input)
    expected = [{"id": row} | line for row, line in enumerate(printed)]
    assert read_lines(each.folder, "part-*.jsonl") == expected


@pytest.mark.parametrize("command", JOBS)
def test_a_full_disk(job, command):
    stopped = job(45, 10, command).run_until_disk_is_full()
    assert not list(stopped.folder.glob(".run-model*"))
    resumed = stopped.run("--threads", 1, "--batch-size", 3)
    ids = read_lines(stopped.folder, "*.jsonl")
    ids = ids if command == "embed" else [line["id"] for line in ids]
    assert ids == [*range(25), "x" * 5000, *range(26, 45)]
    shutil.rmtree(stopped.folder)
    assert resumed == stopped.run()


def kill_at_random(each, kills, seed):
    rng, count = random.Random(seed), len(each.texts)
    for rows in sorted(rng.sample(range(count * 8 // 10), kills)):
        with each.start() as process:
            each.wait_for_rows(process, rows)
            time.sleep(rng.random() * count / 2e7)
            process.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        yield process.returncode < 0 and not each.manifest()["complete"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    "command", ["embed", *(pytest.param(c, marks=pytest.mark.slow) for c in ["classify", "score"])]
)
def test_kills(job, command, level):
    whole = job(6000, 300, command, ["--precision", level], name="whole").run()
    killed = job(6000, 300, command, ["--precision", level])
    assert any(list(kill_at_random(killed, 3, level)))
    assert killed.run() == whole


def test_a_pipe_resumes_and_holds_the_folder(job):
    whole = job(900, 300, options=EXACT, name="whole").run()
    piped = job(900, 300, options=EXACT)
    with piped.start(piped=True) as process:
        for text in piped.texts[:600]:
            process.stdin.write(as_lines([text]))
        piped.wait_for_rows(process, 600)
        piped.run_model.refuses(*piped.arguments(), naming=["another process"])
        process.kill()
    piped.refuses(stdin=as_lines(["other", *piped.texts[1:]]), naming=["input differs"])
    piped.refuses(stdin=as_lines(piped.texts[:599]), naming=["input differs"])
    assert piped.run(stdin=as_lines(piped.texts)) == whole
    piped.refuses(stdin=as_lines([*piped.texts, "more"]), naming=["input differs"])


def test_a_file_completes_a_job_whose_pipe_never_ended(job):
    whole = job(600, 300, name="whole").run()
    piped = job(600, 300)
    with piped.start(piped=True) as process:
        process.stdin.write(as_lines(piped.texts))
        piped.wait_for_rows(process, 600)
        process.kill()
    assert piped.run() == whole


def test_other_files_in_the_folder_are_left_alone(job):
    empty = job(0, 10)
    empty.run()
    draft = empty.folder / ".run-model-AbC123"
    draft.write_text("another command's")
    empty.run()
    assert draft.exists()
    (empty.folder / "part-000001.npy").write_text("another job's")
    job(5, 10).refuses(naming=["part-000001.npy"])


def test_another_input_is_refused(job):
    stopped = job(45, 10).run_until_disk_is_full()
    lines = stopped.input.read_text().splitlines()
    other_id = lines[3].replace('"id": 3', '"id": "3"')
    other_text = json.dumps({"id": 44, "text": "changed"})
    for changed in [
        lines[:-1],
        lines * 2,
        [*lines[:3], other_id, *lines[4:]],
        [*lines[:-1], other_text],
    ]:
        stopped.input.write_bytes(as_lines(changed))
        stopped.refuses(naming=["input differs"])
    stopped.refuses(stdin=as_lines(lines), naming=["pipe"])
    stopped.input.write_text("\ufeff" + "\r\n".join(lines))
    stopped.run()


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("embed", ["--precision=fast", "--no-fusion", "--pooling=cls", "--no-normalize"]),
        ("embed", ["--prompt=a", "--dimensions=8", "--max-length=4"]),
        ("classify", ["--top-k=2", "--max-length=4"]),
        ("score", ["--add-start-token", "--stride=4"]),
    ],
)
def test_other_options_are_refused(job, command, changes):
    each = job(15, 10, command)
    each.run()
    for change in changes:
        each.refuses(change, naming=["options differ", change.replace("=a", "").replace("=", " ")])
    each.options = []
    each.refuses(naming=["--shard-size 10"])
    shutil.rmtree(each.folder)
    each.run(changes[-1])
    each.refuses(naming=["without " + changes[-1].partition("=")[0]])


def test_another_model_is_refused_but_a_moved_one_is_not(job, tiny_copy):
    embed = job(15, 10)
    embed.model = tiny_copy("bert-opset11")
    graph = embed.model / "model.onnx"
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location="weights")
    embed.run()
    for path in (path for path in embed.model.rglob("*") if path.is_file()):
        original = path.read_bytes()
        if path.suffix != ".pb":
            # A space in JSON, spare bytes after the weights, or in the graph a model's version.
            path.write_bytes(original + (b"\x28\x07" if path == graph else b" "))
            embed.refuses(naming=["another model"])
        path.write_bytes(original)
    embed.model = embed.model.rename(embed.model.with_name("moved"))
    embed.run()
    embed.command, embed.model = "score", JOBS["score"]
    embed.refuses(naming=["`embed`"])


def test_a_job_without_results_may_start_again_otherwise(job):
    score = job(3, 10, "score")
    score.input.write_text("the mill " * 200)
    score.run_model.refuses(*score.arguments(), naming=["--stride"])
    assert "part-000000.jsonl" in score.run("--stride", 8)


def test_a_damaged_folder_is_refused(job):
    embed = job(25, 10)
    files = embed.run()
    shard, manifest = embed.folder / "part-000001.npy", embed.folder / "manifest.json"
    shard.write_bytes(files[shard.name][:-4] + bytes(4))
    embed.refuses(naming=["changed"])
    shard.unlink()
    embed.refuses(naming=[shard.name, "missing"])
    shard.write_bytes(files[shard.name])
    for changes, cause in [
        ({"version": 2}, "version"),
        ({"format": "other"}, "not a manifest"),
        ({"rows": -1}, "count"),
        ({"shards": 2}, "do not make"),
        ({"shard_size": 0}, "do not make"),
        ({"options": [1]}, "damaged"),
    ]:
        manifest.write_bytes(files[manifest.name])
        update_json(manifest, **changes)
        embed.refuses(naming=["manifest.json", cause])
    manifest.write_text("[" * 100_000)
    embed.refuses(naming=["damaged"])
    manifest.unlink()
    embed.refuses(naming=["no manifest"])


def test_usage(run_model, tmp_path):
    for command in ["classify", "score"]:
        run_model.refuses(command, JOBS[command], "a", "-o", tmp_path / "a", naming=["slash"])
    run_model.refuses("embed", ENCODER, "a", "-o", tmp_path, naming=["slash"])
    run_model.refuses("embed", ENCODER, "a", "--shard-size", 5, naming=["-o DIR/"])
    run_model.refuses(
        "score", JOBS["score"], "a", "--total", "-o", f"{tmp_path}/", naming=["--total"]
    )
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").touch()
    run_model.refuses("embed", ENCODER, "a", "-o", f"{tmp_path}/file/", naming=["folder"])


def test_a_job_from_version_1_of_the_format_resumes(run_model, tmp_path):
    """The sample stopped midway through its third shard. It must never be made again."""
    folder = shutil.copytree(SAMPLE / "vectors", tmp_path / "vectors")
    source = ["--input", SAMPLE / "texts.jsonl", "--id-field", "id", "--pooling", "mean", *EXACT]
    run_model("embed", SAMPLE / "model", *source, "--shard-size", 2, "-o", f"{folder}/")
    for path in SAMPLE.glob("vectors/part-00000[01].*"):
        assert (folder / path.name).read_bytes() == path.read_bytes()
    rows = read_lines(SAMPLE, "texts.jsonl")
    assert read_lines(folder, "*.ids.jsonl") == [row["id"] for row in rows]
    texts = [row["text"] for row in rows]
    assert_close(read_vectors(folder), unit(pooled(SAMPLE / "model", texts)))


def peak_kib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_a_million_texts_and_ten_kills(job, level):
    whole = job(1_000_000, 10_000, options=["--precision", level], name="whole")
    with whole.start() as process:
        whole.wait_for_rows(process, 100_000)
        early = peak_kib(process)
        whole.wait_for_rows(process, 950_000)
        late = peak_kib(process)
    print(f"peak {early} KiB after 100,000 texts, {late} KiB after 950,000")
    assert process.returncode == 0
    assert late - early < 1024

    killed = job(1_000_000, 10_000, options=["--precision", level])
    assert all(list(kill_at_random(killed, 10, level)))
    killed.run_model(*killed.arguments())
    assert sorted(os.listdir(killed.folder)) == sorted(os.listdir(whole.folder))
    for path in whole.folder.iterdir():
        assert (killed.folder / path.name).read_bytes() == path.read_bytes(), path.name
    assert read_lines(killed.folder, "*.ids.jsonl") == list(range(1_000_000))
    for each in (whole, killed):
        shutil.rmtree(each.folder)
