"""Time a whole rehearsal of a two-rank PyTorch job, against one plain run of it."""

from benchmarks.measuring import compare, harness, judge
from tests.support import specs

PROGRAM = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
optimizer, done = torch.optim.Adam(model.parameters()), 0
if os.path.exists("/out/last.pt"):
    weights, state, done = torch.load("/out/last.pt")
    model.load_state_dict(weights)
    optimizer.load_state_dict(state)
for step in range(done + 1, 201):
    torch.manual_seed(2 * step + dist.get_rank())
    batch = torch.randn(8, 16)
    loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.6f}")
    if step % 10 == 0 and dist.get_rank() == 0:
        torch.save((model.state_dict(), optimizer.state_dict(), step), "/out/last.pt.tmp")
        os.replace("/out/last.pt.tmp", "/out/last.pt")
dist.destroy_process_group()
"""


def write_job() -> str:
    container = {
        "name": "pytorch",
        "image": "builtin:pytorch",
        "command": ["torchrun", "--no-python", "python", "-c", PROGRAM],
        "volumeMounts": [{"name": "out", "mountPath": "/out"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "out", "persistentVolumeClaim": {"claimName": "out"}}]}
    role = {"replicas": 1, "restartPolicy": "OnFailure", "template": {"spec": pod}}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "toy"}}
    return specs.write("job.yaml", job | {"spec": {"pytorchReplicaSpecs": {"Master": role, "Worker": role}}})


def main() -> None:
    job = write_job()
    harness("run", job, "--fit")
    contenders = {
        "baseline: run --fit": lambda: harness("run", job, "--fit").seconds,
        "rehearse": lambda: harness("rehearse", job).seconds,
    }
    _, rehearsal = compare(contenders, rounds=3).values()
    judge("a rehearsal", rehearsal, 180, "s")
