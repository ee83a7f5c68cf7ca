"""rank_driver.py LIBRARY JOBS.json OUT: one rank of a host that initialises MPI itself.

Each job is a model's folder, a level and token ids. Every rank saves every job's logits.
"""

import ctypes as c
import json
import sys
from pathlib import Path

import numpy as np
from engines import Subject
from runtime_ingot import Decoder


def main(library, jobs, out):
    mpi = c.CDLL(Path(sys.prefix, "lib/libmpi.so.40"))
    assert mpi.MPI_Init(None, None) == 0
    # The ranks in reverse, to show that the communicator is the one used.
    world, reverse, rank = (
        c.byref(c.c_char.in_dll(mpi, "ompi_mpi_comm_world")),
        c.c_void_p(),
        c.c_int(),
    )
    mpi.MPI_Comm_rank(world, c.byref(rank))
    assert mpi.MPI_Comm_split(world, 0, -rank.value, c.byref(reverse)) == 0

    group, logits = None, []
    for folder, level, texts in json.loads(Path(jobs).read_text()):
        model = Decoder(Subject(f"ingot-{level}", Path(folder), "", "Decoder", Path(), library, 1))
        group = group or model.create("group_create_mpi", c.byref(reverse))
        model.generator = model.create("generator_create_split", model.model, group)
        logits += [model.logits(ids) for ids in texts]
    own, size = (model.get(c.c_int, f"group_{name}", group) for name in ("rank", "size"))
    assert own == size - 1 - rank.value
    np.savez(Path(out, f"{own}.npz"), *logits)
    assert mpi.MPI_Barrier(world) == 0
    assert mpi.MPI_Finalize() == 0


if __name__ == "__main__":
    main(*sys.argv[1:])
