"""Check every export, making those that are missing, and write the tables of docs/models.md.

PYTHONPATH=models python -m tests.e2e.export_table
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import export
import make_matrix

from ..conftest import ROOT, RunModel
from .conftest import Graphs
from .export_checks import HALF_TOLERANCE, Row, measure
from .export_rows import COMMITTED, PRETRAINED
from .oracles import EXACT_TOLERANCE, TINY

PAGE = ROOT / "docs/models.md"
COLUMNS = ["Model", "Exporter", "Form", "Opset", "Error", "Attention fused", "`generate`"]


def seeded(exports, pattern):
    wanted = [each for each in exports if re.search(pattern, each.name)]
    make_matrix.make_missing(wanted)
    for each in wanted:
        tolerance = HALF_TOLERANCE if each.form == "fp16" else EXACT_TOLERANCE
        row = Row(each.family, each.exporter, each.form, each.name, tolerance=tolerance)
        yield row, make_matrix.SEEDED / each.name


def sections(pattern):
    """Rows and their folders, under each table's marker in the page."""
    committed = [(row, TINY / row.name) for row in COMMITTED if re.search(pattern, row.name)]
    small = [*seeded(make_matrix.FAMILIES, pattern), *committed]
    families = [row.family for row, _ in small]
    return {
        "pretrained": [
            (row, export.export(row.name)) for row in PRETRAINED if re.search(pattern, row.name)
        ],
        "seeded": sorted(
            small, key=lambda each: (families.index(each[0].family), each[0].exporter)
        ),
        "others": list(seeded(make_matrix.OTHERS, pattern)),
    }


def table_line(cells):
    return "| " + " | ".join(map(str, cells)) + " |\n"


def check(graphs, row, folder):
    """Gives the row's line of the table, and its faults."""
    try:
        result = measure(graphs, row, folder)
    except AssertionError as refusal:
        return "", [str(refusal)]
    error = f"{result.error:.0e}".replace("e-0", "e-")
    measured = [result.opset, error, f"{result.fused} of {row.layers}", result.generation]
    return table_line([row.family, row.exporter, row.form, *measured]), result.faults


def write_tables(tables):
    page = PAGE.read_text()
    for marker, lines in tables.items():
        start, end = f"<!-- {marker} -->\n", f"<!-- /{marker} -->"
        table = table_line(COLUMNS) + "|---" * len(COLUMNS) + "|\n" + "".join(lines)
        page = page[: page.index(start)] + start + table + page[page.index(end) :]
    PAGE.write_text(page)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    parser.add_argument("--only", default="", help="check names that match this, and write nothing")
    arguments = parser.parse_args()
    tables, passed, failed = {}, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        graphs = Graphs(RunModel(arguments.build_dir / "bin/run-model"), Path(scratch))
        for marker, rows in sections(arguments.only).items():
            tables[marker] = []
            for row, folder in rows:
                line, faults = check(graphs, row, folder)
                tables[marker].append(line)
                print(f"FAILED {row.name}: {'; '.join(faults)}" if faults else line.strip())
                passed, failed = passed + (not faults), failed + bool(faults)
    print(f"{passed} passed, {failed} failed")
    if failed or not passed:
        sys.exit(1)
    if not arguments.only:
        write_tables(tables)


if __name__ == "__main__":
    main()
