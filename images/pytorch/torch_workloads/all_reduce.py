"""Sum a vector across the ranks that torchrun has started, and check every element.

The argument is the backend: gloo, which is the default, or nccl.
"""

import os
import sys

import torch
from torch import distributed


def main(backend: str = "gloo") -> None:
    print("PyTorch", torch.__version__)
    device = torch.device("cpu")
    if backend == "nccl":
        if not torch.cuda.is_available():
            sys.exit("PyTorch sees no GPU")
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    distributed.init_process_group(backend)
    rank, size = distributed.get_rank(), distributed.get_world_size()
    # Each rank adds a digit of its own, so the sum shows any share that was lost or counted twice.
    base = torch.tensor([1, 2, 3], device=device)
    total = base * 10**rank
    distributed.all_reduce(total)
    if not torch.equal(total, base * sum(10**other for other in range(size))):
        sys.exit(f"wrong sum: {total.tolist()}")
    print(f"rank {rank}: all-reduce over {size} processes: {total.tolist()}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
