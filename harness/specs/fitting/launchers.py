"""Keep the counts that a job's commands and variables hold in step with its size."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from harness.model.objects import Json
from harness.specs.fitting import commands
from harness.specs.fitting.commands import GAP, START


class Size(NamedTuple):
    # These are the pods that hold ranks, and the ranks in each.
    pods: int
    processes: int

    @property
    def ranks(self) -> int:
        return self.pods * self.processes


# An "own" count is the program's and not a launcher's, so only its value can tell what it counts.
Meaning = Literal["pods", "processes", "ranks", "parallelism", "own"]
_Visit = Callable[[Meaning, str, str], str]

# These start a process for each GPU, unless they are told how many.
_SPAWNERS = (
    rf"torchrun|(?:torch|paddle)\.distributed\.(?:run|launch)|accelerate{GAP}launch|tune{GAP}run"
    rf"|deepspeed(?={GAP}(?:--(?:num|host|module|master|no_)|[^\s\0]+\.py))"
)
_MPI = r"mpirun|mpiexec(?:\.hydra)?|orterun|horovodrun"
_FLAGS: dict[Meaning, str] = {
    "processes": r"--nproc[-_]per[-_]node|--nproc|--?npernode|-ppn|--slots(?:-per-host)?",
    "pods": r"--nnodes?|--num[-_]machines|--(?:min|max)_elastic_nodes",
    "ranks": r"--?np|--(?:min|max)-(?:np|num-proc)|--num-proc",
    "parallelism": r"(?:--|[\w.+]*\.)?(?:tensor|pipeline|context|expert)[-_](?:model[-_])?parallel[-_](?:size|degree)",
}
# A program may have a flag of one of these names too, so they count only in a launcher's own command.
_FLAGS_OF_LAUNCHERS: tuple[tuple[str, Meaning, str], ...] = (
    ("deepspeed", "processes", r"--num[-_](?:gpus|accelerators)"),
    ("deepspeed", "pods", r"--num[-_]nodes"),
    (rf"accelerate{GAP}launch|accelerate\.commands\.launch", "ranks", r"--num[-_]processes"),
)
# These are as argparse or Hydra takes them.
_OWN_FLAGS = r"(?:--|[\w.+]+\.)(?:world[-_]size|(?:num[-_]|n)?(?:nodes|gpus|devices)|(?:num[-_])?gpus[-_]per[-_]node)"
_VARIABLES: dict[Meaning, str] = {
    "processes": r"(?:PET_)?N(?:UM)?_?PROCS?_PER_NODE|(?:N|NUM_)?GPUS?_PER_(?:NODE|WORKER|POD)|LOCAL_WORLD_SIZE",
    "pods": r"(?:PET_)?NNODES|NUM_NODES|NUM_MACHINES|NODE_COUNT",
    "own": r"WORLD_SIZE|N(?:UM_)?GPUS?|GPU_(?:NUM|COUNT)|NPROCS?|(?:JAX_)?NUM_PROCESSES",
}
_NUMBER = re.compile(r"(?<![\w.])\d{1,9}(?![\w.])")
_LITERAL = re.compile(r"\d+(?::\d+)?|\$\{\w+:?[-=]\d+\}")
_REFERENCE = re.compile(r"\$[{(]?(\w+)(?::?[-=]\d+)?[})]?")
# mpirun's own options come before the program, and each is followed by at most two values.
_MPI_OPTION = (
    rf"--?(?:g?mca|genv|env){GAP}[^\s\0]+{GAP}[^\s\0]+"
    rf"|(?:-[xHfnNc]|--?(?:np|n|bind-to|map-by|rank-by|host|hostfile|machinefile|wdir|prefix|npernode|ppn)){GAP}[^\s\0]+"
    r"|-[^\s\0]+"
)


def has_spawner(container: Json) -> bool:
    return bool(re.search(rf"(?<![\w.-])(?:{_SPAWNERS})(?![^\s\0])", commands.get_text(container)))


def read_counts(containers: list[Json]) -> dict[Meaning, int]:
    """Return the largest number that is written for each meaning."""
    found: dict[Meaning, int] = {}

    def read(meaning: Meaning, name: str, value: str) -> str:
        if _LITERAL.fullmatch(value):
            found[meaning] = max([found.get(meaning, 0), *map(int, _NUMBER.findall(value))])
        return value

    for container in containers:
        _visit(container, read)
    return found


def rewrite_counts(containers: list[Json], old: Size, new: Size, most_pods: int) -> list[tuple[Meaning, str]]:
    """Rewrite the counts, and say what each became. As it was written, the job never had more than `most_pods`."""
    done: list[tuple[Meaning, str]] = []

    def rewrite(meaning: Meaning, name: str, value: str) -> str:
        least = value.partition(":")[0]
        if meaning == "pods" and "max" not in name and least.isdecimal() and int(least) > most_pods:
            # The real job would wait for ever, and a smaller count would hide that.
            done.append((meaning, f"left {name} at {value}, which is more pods than the job ever has"))
            return value
        if (result := _choose_value(meaning, name, value, old, new, most_pods)) != value:
            done.append((meaning, f"changed {name} from {value} to {result}"))
        return result

    for container in containers:
        _visit(container, rewrite)
    return done


def _choose_value(meaning: Meaning, name: str, value: str, old: Size, new: Size, most_pods: int) -> str:
    if not _LITERAL.fullmatch(value):
        # Values such as `gpu` and $(nvidia-smi -L | wc -l) count the GPUs, of which there may be none.
        is_counted = meaning == "processes" and not re.fullmatch(r"\$[{(]?PET_\w+[})]?", value)
        return str(new.processes) if is_counted else value
    if meaning == "own":
        # Where two of these were the same, the name tells which is meant.
        order = ["pods"] if re.search(r"(?i)nodes", name) else ["ranks", "pods"]
        if re.search(r"(?i)gpu|devices|nproc", name):
            order = ["processes", "ranks"]
        counts = {getattr(old, each): getattr(new, each) for each in reversed(order)}
        return _NUMBER.sub(lambda found: str(counts.get(int(found[0]), found[0])), value)
    if meaning == "parallelism":
        return value if new.ranks == old.ranks else _NUMBER.sub("1", value)
    # An elastic job can lose the pods that it was to grow by, even if it keeps those that it starts with.
    if getattr(new, meaning) == (most_pods if meaning == "pods" else getattr(old, meaning)):
        return value
    return _NUMBER.sub(lambda found: str(min(int(found[0]), getattr(new, meaning))), value)


def _visit(container: Json, visit: _Visit) -> None:
    """Call `visit` with each count in a container, and put what it returns in the count's place."""
    referred: dict[str, Meaning] = {}

    def bind(meaning: Meaning) -> commands.Rewrite:
        def call(name: str, value: str) -> str:
            if reference := _REFERENCE.fullmatch(value):
                referred.setdefault(reference[1], meaning)
            return visit(meaning, name, value)

        return call

    text = commands.get_text(container)
    for meaning, flags in _FLAGS.items():
        text = commands.rewrite_flags(text, flags, bind(meaning))
    taken = []
    for launcher, meaning, flags in _FLAGS_OF_LAUNCHERS:
        if re.search(rf"(?<![\w.-])(?:{launcher})(?![^\s\0])", text):
            text = commands.rewrite_flags(text, flags, bind(meaning))
            taken.append(flags)
    text = commands.rewrite_flags(text, "".join(f"(?!{each})" for each in taken) + _OWN_FLAGS, bind("own"))

    def rewrite_mpi_options(found: re.Match[str]) -> str:
        options = commands.rewrite_flags(found[0], "--?n|-c", bind("ranks"))
        options = commands.rewrite_flags(options, "-N", bind("processes"))
        return re.sub(r"(?<=ppr:)\d+(?=:node)", lambda count: visit("processes", "ppr", count[0]), options)

    text = re.sub(rf"(?:{START}|/)(?:{_MPI})(?:{GAP}(?:{_MPI_OPTION}))++", rewrite_mpi_options, text)
    commands.set_text(container, text)

    # What a flag takes from a variable means what the flag does, whatever the variable's name.
    for name, meaning in list(referred.items()):
        commands.rewrite_variables(container, name, bind(meaning))
    others = "".join(rf"(?!{name}\b)" for name in referred)
    for meaning, names in _VARIABLES.items():
        commands.rewrite_variables(container, f"{others}(?:{names})", partial(visit, meaning))
