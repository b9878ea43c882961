"""Sum a vector across the ranks that mpirun has started, and check every element."""

import socket
import sys
from array import array

from mpi4py import MPI


def main() -> None:
    world = MPI.COMM_WORLD
    rank, size = world.Get_rank(), world.Get_size()
    # Each rank adds a digit of its own, so the sum shows any share that was lost or counted twice.
    base = [1, 2, 3]
    total = array("q", (each * 10**rank for each in base))
    world.Allreduce(MPI.IN_PLACE, total)
    if total.tolist() != [each * sum(10**other for other in range(size)) for each in base]:
        sys.exit(f"wrong sum: {total.tolist()}")
    # One write keeps the ranks' lines apart.
    sys.stdout.write(f"rank {rank} on {socket.gethostname()}: all-reduce over {size} processes: {total.tolist()}\n")


if __name__ == "__main__":
    main()
