"""rank_driver.py BUILD JOBS.json OUT: one rank of a host that initialises MPI itself.

Each job is a model's folder, a level and token ids. Every rank saves every job's logits.
"""

import ctypes as c
import json
import sys
from pathlib import Path

import numpy as np
from built_package import import_ingot


def main(build_dir, jobs, out):
    ingot = import_ingot(Path(build_dir))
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

    group, logits = ingot.Group(c.addressof(reverse)), []
    for folder, level, texts in json.loads(Path(jobs).read_text()):
        generator = ingot.Generator(folder, group=group, precision=level, threads=1)
        logits += [generator.logits(ids) for ids in texts]
    assert group.rank == group.size - 1 - rank.value
    np.savez(Path(out, f"{group.rank}.npz"), *logits)
    assert mpi.MPI_Barrier(world) == 0
    assert mpi.MPI_Finalize() == 0


if __name__ == "__main__":
    main(*sys.argv[1:])
