"""The forms that TEXTS may take. A byte-level tokenizer shows every byte that was read."""

import json
import subprocess
from pathlib import Path

import pytest

from .oracles import TINY, load_tokenizer

GPT2 = TINY / "gpt2"
TEXTS = ["the mill", "", " spaces kept ", "", "café \u2028 \x0c 東京", '{"text": "not JSON"}']
PLAIN = "\n".join(TEXTS)
FORMS = {
    "lf": PLAIN + "\n",
    "no last newline": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n") + "\r\n",
    "bom": "\ufeff" + PLAIN + "\n",
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
}


def ids(texts):
    return [encoding.ids for encoding in load_tokenizer(GPT2).encode_batch(texts)]


@pytest.fixture
def read_file(run_model, tmp_path):
    def read(name, contents, *options):
        (tmp_path / name).write_bytes(contents.encode())
        return run_model.json_lines("tokenize", GPT2, "--input", tmp_path / name, *options)

    return read


def test_arguments(run_model):
    texts = [*TEXTS, "two\nlines", "[a,b]", "one, two"]
    assert run_model.json_lines("tokenize", GPT2, *texts) == ids(texts)


@pytest.mark.parametrize("form", FORMS)
def test_a_file_and_standard_input(run_model, read_file, form):
    assert read_file("texts.txt", FORMS[form]) == ids(TEXTS)
    stdin = FORMS[form].encode()
    assert run_model.json_lines("tokenize", GPT2, "--input", "-", stdin=stdin) == ids(TEXTS)


@pytest.mark.parametrize(("contents", "count"), [("", 0), ("\n", 1), ("\r\n\r\n", 2)])
def test_every_empty_line_gives_a_result(read_file, contents, count):
    assert read_file("texts.txt", contents) == [[]] * count


def test_a_very_long_line(read_file):
    texts = ["the mill é " * 30_000, "the river"]
    assert read_file("texts.txt", "\n".join(texts)) == ids(texts)


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_json_lines(read_file, start, end):
    texts = [*TEXTS, 'a "quote"\nand 🙂']
    lines = [json.dumps({"text": "other", "body": text}) + end for text in texts]
    assert read_file("texts.jsonl", start + "".join(lines), "--text-field", "body") == ids(texts)


def test_ids_pass_through(run_model, tmp_path):
    keys = ['a "quoted"\nkey', 17]
    path = tmp_path / "texts.jsonl"
    path.write_text("".join(json.dumps({"key": key, "body": "the mill"}) + "\n" for key in keys))
    options = ["--input", path, "--text-field", "body", "--id-field", "key"]
    lines = run_model.json_lines("embed", TINY / "bert-opset11", *options)
    assert [line["id"] for line in lines] == keys


@pytest.mark.parametrize("line", ['{"body": "cut', '{"other": "a"}', '{"body": 3}', '["a"]'])
def test_a_bad_json_line_is_refused_with_its_number(run_model, tmp_path, line):
    path = tmp_path / "texts.jsonl"
    path.write_text('{"body": "the mill"}\n' + line + "\n")
    arguments = ["tokenize", GPT2, "--input", path, "--text-field", "body"]
    run_model.refuses(*arguments, naming=["texts.jsonl"], cause=[r"line 2\b|jsonl:2\b"])


def test_a_likely_slip_gives_a_warning(run_model, tmp_path):
    line, path = '{"text": "the mill"}', tmp_path / "texts.txt"
    path.write_text(f"{line}\n{line}\n")
    for arguments, texts, advice in [
        (["--input", path], [line, line], "--text-field"),
        (["--input", "-"], [line, line], "--text-field"),
        ([path], [str(path)], "--input"),
    ]:
        result = run_model("tokenize", GPT2, *arguments, stdin=path.read_bytes())
        assert list(map(json.loads, result.stdout.splitlines())) == ids(texts)
        assert result.stderr.count(advice) == 1
    assert run_model("tokenize", GPT2, "--input", "-", stdin=b"{the mill}\n").stderr == ""
    assert run_model("tokenize", GPT2, "--input", path, "--text-field", "text").stderr == ""


@pytest.mark.parametrize(
    "table",
    [
        "id,text\n",
        '\ufeff"Text","Score"\r\n"the mill, and\r\nthe river",3\r\n',
        "sep=;\nid;text\n1;the mill\n",
        "Mills, by size\n\nname,text\nold,the mill\n",
        ",body\n0,the mill\n",
        "nr;satz\n1;die Mühle, der Fluss\n",
        '1,the mill\n2,"a ""river"", north"\n3,iron',
        '7\tthe mill, the "river\n8\tiron\n9\tsalt\n',
    ],
)
def test_a_table_without_a_name_is_refused(run_model, read_file, table):
    arguments, lines = ["tokenize", GPT2, "--input", "-"], table.lstrip("\ufeff").splitlines()
    run_model.refuses(*arguments, stdin=table.encode(), naming=["read_csv", "--lines"])
    assert run_model.json_lines(*arguments, "--lines", stdin=table.encode()) == ids(lines)
    assert read_file("texts.txt", table) == read_file("texts.csv", table, "--lines") == ids(lines)


@pytest.mark.parametrize(
    "texts",
    [
        ["Title, text", "Bread, salt", "Iron, grain"],
        ["red,green"],
        ["It cost 1,000 marks.", "Then 2,000."],
        ["a,b", "a", "a,b,c"],
        ["\tone", "\ttwo", "\tthree"],
        ["int a;", "int b;", "int c;"],
        ['He said "a,b" twice'] * 3,
    ],
)
def test_lines_with_delimiters_are_still_lines(run_model, texts):
    stdin = "\n".join(texts).encode()
    assert run_model.json_lines("tokenize", GPT2, "--input", "-", stdin=stdin) == ids(texts)


def test_a_redirected_file_keeps_its_name(run_model, tmp_path):
    (tmp_path / "one-column.csv").write_text('text\n"the mill, the river"\n')
    with (tmp_path / "one-column.csv").open() as file:
        command = [run_model.program, "tokenize", GPT2, "--input", "-"]
        result = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert (result.returncode, result.stdout, "found CSV" in result.stderr) == (2, "", True)


def test_a_missing_file(run_model, tmp_path):
    run_model.refuses("tokenize", GPT2, "--input", tmp_path / "absent.txt", naming=["absent.txt"])


@pytest.mark.parametrize(
    "job",
    [
        ["embed", TINY / "bert-opset11"],
        ["classify", TINY / "bert-entities"],
        ["rerank", TINY / "bert-reranker", "the mill", "--top-k", "3"],
    ],
    ids=lambda job: job[0],
)
def test_memory_does_not_grow_with_the_input(run_model, job):
    lines = (b"the mill" + b" " * 2000 + b"\n") * 2000

    def peak_kib(process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0])

    command = [run_model.program, *job, "--input", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(lines)
        before = peak_kib(process)
        process.stdin.write(lines * 5)
        growth = peak_kib(process) - before
    assert process.returncode == 0
    assert growth < len(lines) // 1024
