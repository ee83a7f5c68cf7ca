"""The disk cache of packed weights saves time, and never changes a result by a bit."""

import json
import os
import resource
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from .export_rows import MINILM

TEXTS = ["A lighthouse stands on the rock.", "word"]
OPTIONS = ["--pooling", "mean", "--precision", "fast"]


def identity(path):
    """An entry is only ever replaced whole, so this changes if it was written again."""
    return path.stat().st_ino


class Cache:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def embed(self, model, *options, prefix=(), preexec_fn=None, **variables):
        """A variable that is None is unset."""
        variables = os.environ | {"INGOT_CACHE_DIR": self.folder} | variables
        result = subprocess.run(
            [*prefix, self.program, "embed", model, *TEXTS, *OPTIONS, *options],
            env={name: str(value) for name, value in variables.items() if value is not None},
            preexec_fn=preexec_fn,
            capture_output=True,
        )
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout

    def uncached(self, model, **variables):
        return self.embed(model, INGOT_CACHE_MB=0, **variables)

    def entries(self):
        return sorted(self.folder.glob("*"))


@pytest.fixture
def cache(run_model, tmp_path):
    yield Cache(run_model.program, tmp_path / "cache")
    shutil.rmtree(tmp_path)  # the files are large


@pytest.fixture(scope="module")
def model(exported):
    return exported(MINILM)


@pytest.fixture(scope="module")
def expected(run_model, model, tmp_path_factory):
    return Cache(run_model.program, tmp_path_factory.mktemp("unused")).uncached(model)


@pytest.fixture
def entry(cache, model, expected):
    assert cache.embed(model) == expected
    [path] = cache.entries()
    return path


def copy_of(model, folder):
    shutil.copytree(model, folder / "model")
    return folder / "model", next((folder / "model").glob("**/model.onnx"))


def test_a_second_load_uses_the_entry(cache, model, expected, entry, tmp_path):
    before = identity(entry)
    for threads in ["1", "3"]:
        assert cache.embed(model, "--threads", threads) == expected
    assert cache.embed(copy_of(model, tmp_path)[0]) == expected
    assert cache.entries() == [entry]
    assert identity(entry) == before


def test_it_is_private(cache, model, expected, entry):
    assert stat.S_IMODE(cache.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600
    entry.chmod(0o666)
    assert cache.embed(model) == expected
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600


@pytest.mark.parametrize("external", [False, True])
def test_one_changed_weight_is_noticed(cache, model, expected, tmp_path, external):
    folder, file = copy_of(model, tmp_path)
    source = onnx.load(file)
    weights = {tensor.name: tensor for tensor in source.graph.initializer}
    matrices = [
        weights[node.input[1]].raw_data
        for node in source.graph.node
        if node.op_type == "MatMul" and node.input[1] in weights
    ]
    if external:
        onnx.save(source, file, save_as_external_data=True, location="data")
        file = file.with_name("data")
    seen = {cache.embed(folder)}
    assert seen == {expected}
    contents, status = file.read_bytes(), file.stat()
    for place in [
        contents.index(matrices[0]),
        contents.index(matrices[-1]) + len(matrices[-1]) - 4,
    ]:
        with file.open("r+b") as changed:
            changed.seek(place)
            changed.write(np.float32(3).tobytes())
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        result = cache.embed(folder)
        assert result == cache.uncached(folder)
        assert result not in seen
        seen.add(result)


def test_the_probes_tokens_are_part_of_the_key(cache, model, entry, tmp_path):
    folder, _ = copy_of(model, tmp_path)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["post_processor"] = None
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert cache.embed(folder) == cache.uncached(folder)
    assert len(cache.entries()) == 2


def test_each_instruction_set_gets_its_own_weights(cache, model):
    for name in ["avx512_vnni", "avx512", "avx2_vnni", "avx2", "baseline"]:
        expected = cache.uncached(model, INGOT_MAX_ISA=name)
        assert [cache.embed(model, INGOT_MAX_ISA=name) for _ in range(2)] == [expected] * 2


def test_another_build_has_another_entry(cache, model, expected, entry, build_dir, tmp_path):
    library = (build_dir / "lib/libingot.so").resolve()
    contents = bytearray(library.read_bytes())
    contents[contents.index(b"\3\0\0\0GNU\0") + 8] ^= 1  # the note that holds the build id
    (tmp_path / library.name).write_bytes(contents)
    assert cache.embed(model, LD_PRELOAD=tmp_path / library.name) == expected
    assert len(cache.entries()) == 2


def test_a_damaged_entry_is_replaced(cache, model, expected, entry):
    whole = entry.read_bytes()
    random = np.random.default_rng(0)

    def flipped(place):
        return whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]

    places = [0, 16, 24, len(whole) - 1, *random.integers(len(whole), size=3)]
    cut = [whole[:size] for size in [0, 7, len(whole) // 2, len(whole) - 1]]
    for damaged in [*map(flipped, places), *cut, bytes(len(whole))]:
        entry.write_bytes(damaged)
        assert cache.embed(model) == expected
        assert cache.entries() == [entry]
        assert entry.read_bytes() == whole


def test_an_entry_under_anothers_name_is_not_used(cache, model, expected, entry, tmp_path):
    other = Cache(cache.program, tmp_path / "other")
    other.embed(model, INGOT_MAX_ISA="baseline")
    other.entries()[0].replace(entry)
    assert cache.embed(model) == expected


def test_processes_share_it(cache, model, expected):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(cache.embed, [model] * 8)) == {expected}
    assert len(cache.entries()) == 1


def test_the_least_recently_used_go_and_other_files_stay(cache, model, expected, entry):
    megabytes = entry.stat().st_size // 2**20 + 1
    recent, old = (entry.with_name(entry.name + end) for end in ["0", ".draft"])
    notes = cache.folder / "notes"
    for age, path in enumerate([recent, old, notes], 1):
        path.write_bytes(bytes(megabytes << 20))
        os.utime(path, (1e9 - age, 1e9 - age))
    os.utime(entry, (0, 0))
    cache.embed(model)
    assert entry.stat().st_mtime > 1e9
    entry.unlink()
    assert cache.embed(model, INGOT_CACHE_MB=2 * megabytes) == expected
    assert set(cache.entries()) == {entry, recent, notes}


def test_nothing_is_stored_where_it_is_off_too_small_or_no_gain(cache, model, expected):
    assert cache.embed(model, INGOT_CACHE_MB=0) == expected
    assert cache.embed(model, INGOT_CACHE_MB=1) == expected
    for level in ["exact", "high"]:
        command = [cache.program, "embed", model, "word", "--pooling=mean", f"--precision={level}"]
        subprocess.run(command, env={"INGOT_CACHE_DIR": cache.folder}, check=True)
    assert not cache.folder.exists()


def test_the_default_folder_follows_xdg(cache, model, tmp_path):
    unset = {"INGOT_CACHE_DIR": None, "HOME": tmp_path}
    cache.embed(model, XDG_CACHE_HOME=tmp_path / "a/b", **unset)
    cache.embed(model, XDG_CACHE_HOME="relative", **unset)
    folders = {path.parent for path in tmp_path.rglob("*") if path.is_file()}
    assert folders == {tmp_path / "a/b/ingot", tmp_path / ".cache/ingot"}


def test_a_bad_size_is_refused(run_model, model, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_MB", "4G")
    run_model.refuses("embed", model, "word", *OPTIONS, naming=["INGOT_CACHE_MB", "4G"])


def test_a_folder_that_cannot_be_made_is_no_error(cache, model, expected):
    cache.folder.write_text("a file")
    assert cache.embed(model) == expected


def test_a_limit_on_the_size_of_files_is_no_error(cache, model, expected):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert cache.embed(model, preexec_fn=limit) == expected
    assert cache.entries() == []


@pytest.mark.parametrize(
    "mount",
    ['mount --bind -o ro "$0" "$0"', 'mount -t tmpfs -o size=1m none "$0"'],
    ids=["read-only", "full"],
)
def test_a_disk_that_takes_nothing_is_no_error(cache, model, expected, entry, mount):
    # The mount is seen only by the one process, and goes with it.
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mount} && exec "$@"']
    prefix.append(cache.folder)
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    assert cache.embed(model, prefix=prefix) == expected
    entry.write_bytes(b"damaged")
    assert cache.embed(model, prefix=prefix) == expected
    assert entry.read_bytes() == b"damaged"


@pytest.mark.parametrize(
    "name", ["gpt2", pytest.param("SmolLM2-135M-Instruct", marks=pytest.mark.slow)]
)
def test_a_decoders_scores_do_not_change(cache, run_model, exported, monkeypatch, name):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(cache.folder))
    command = ["score", exported(name), TEXTS[0], "--precision", "fast"]
    first = run_model(*command).stdout
    [entry] = cache.entries()
    before = identity(entry)
    assert run_model(*command).stdout == first
    assert identity(entry) == before
