"""Time the guide's production manifest under --fit to its verdict, against the same two ranks under bare torchrun."""

import re
from pathlib import Path

from benchmarks.measuring import compare, harness, judge, latest_build, timed
from harness.containers import builtin, oci
from harness.containers.layers import CONDA_PREFIX
from harness.host.deadline import Deadline

GUIDE = Path(__file__).parents[1] / "docs/own-job.md"
RUN = ("run", "job.yaml", "--fit", "--claim", "datasets=data", "--env", "STEPS=50")


def write_project() -> None:
    for name, text in re.findall(r"^```\w+\n# (\S+\.\w+)\n(.*?)^```$", GUIDE.read_text(), re.DOTALL | re.MULTILINE):
        Path(name).write_text(text)
    Path(".dockerignore").write_text("bare\n")
    Path("data").mkdir()
    Path("data/text.txt").write_text("".join(f"{number}\n" for number in range(1, 301)))


def unpack_python() -> Path:
    """Unpack the image's own Python and PyTorch, so that both sides run the same."""
    layer = builtin.IMAGES["builtin:pytorch"].conda_layer
    assert layer
    Path("bare").mkdir()
    timed("tar", "-xf", layer.build(Deadline(1800)) / oci.LAYER_FILE, "-C", "bare")
    return Path(f"bare{CONDA_PREFIX}/bin/python").absolute()


def time_bare(python: Path) -> float:
    launcher = python, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    done = timed(*launcher, "train.py", "data/text.txt", "bare/model.pt", STEPS="50", GLOO_SOCKET_IFNAME="lo")
    assert "rank 1 of 2" in done.output
    return done.seconds


def time_fitted(*flags: str) -> float:
    seconds = harness(*RUN, *flags).seconds
    assert any("rank 1 of 2" in log.read_text() for log in latest_build().artifacts.glob("tests/trainer/*.log"))
    return seconds


def main() -> None:
    write_project()
    python = unpack_python()
    time_bare(python)
    time_fitted()
    contenders = {"baseline: bare torchrun": lambda: time_bare(python), "--fit, on a new cluster": time_fitted}
    bare, fitted = compare(contenders).values()
    judge("added", fitted - bare, 12, "s")
    time_fitted("--reuse")
    compare({"--fit --reuse": lambda: time_fitted("--reuse")})
