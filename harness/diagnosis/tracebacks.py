"""Find the exception or the panic that ended a program, in a log that several ranks and a launcher may share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.diagnosis.rulebook import load_mistakes
from harness.diagnosis.scanning import choose_by_pattern
from harness.model.redaction import redact
from harness.model.text import make_printable, shorten

# These are what kubectl, torchrun, mpirun, Ray and others put before each line. Some of them name the rank.
_PREFIX = re.compile(
    r"(?:\[pod/(?P<pod>[\w.-]+)/[\w-]+\] |\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) (?:std(?:out|err) [FP] )?"
    r"|\[(?:rank|default) ?(?P<rank>\d+)\] ?: ?"
    r"|(?:\w{3} \w{3} [\d :]{16})?\[(?:[\w@.-]+,)?(?P<mpi>\d+)\]<std(?:out|err)>: ?"
    r"|\([\w.]+(?: rank=\d+)? pid=(?P<pid>\d+)[^)]*\) |ERROR \d\d-\d\d [\d:]{8} \[?[\w./]+:\d+\] "
    r"|\[(?P<node>[a-z][\w.-]*-\d+)\]:? |(?P<host>[a-z][\w.-]*-\d+|\d+(?:\.\d+){3}): )*"
)
_FRAME = re.compile(r'\W*File "(?P<file>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?')
# IPython and rich draw a frame in their own ways.
_DRAWN_FRAME = re.compile(
    r"(?:File |│ )?(?P<file>\S+\.py|Cell In\s?\[\d+\])(?::|, line )(?P<line>\d+)"
    r"(?:,? in (?P<function>[\w.<>]+).*|(?: in)?[ │]*)"
)
_HEADER = re.compile(r"Traceback \(most recent call last\)")
_EXCEPTION = re.compile(
    r"\s*(?P<type>(?:\w+\.)*(?:[A-Z_]\w*)?(?:Error|Exception|Interrupt|Exit)|StopIteration)"
    r"(?:\((?P<inner>\w+)\)| \(see above for traceback\))?(?::\s*(?P<message>.*)|\s*)"
)
# After a frame, any dotted or capitalised name at the margin is the exception's.
_OTHER_EXCEPTION = re.compile(r"(?P<type>(?:\w+\.)+\w+|(?:[A-Z][a-z]+){2,}): (?P<message>.*)")
_CHAINED = re.compile(r"During handling of the above exception|direct cause of the following exception")
_NOT_FATAL = re.compile(r"Exception (ignored|in thread)|--- Logging error ---|Error in atexit|Original stack trace for")
_LOG_LINE = re.compile(r"\W?(\d{4}-\d\d-\d\d|[IWEF]\d{4} |(INFO|WARNING|ERROR)\b)")
LIBRARY = re.compile(
    r"(site|dist)-packages[/\\]|/lib/python[\d.]+/|^<frozen |\.pyx$|/bin/(torchrun|horovodrun|deepspeed|accelerate)$"
)
_PACKAGE = re.compile(r"-packages/(\w+)/")
_CLIENT = re.compile(r"-packages/(kubeflow|kubernetes|kfp)/|/sdk/python/|/ray/dashboard/modules/\S*sdk\.py")

# These say only that another process failed, or that this one was told to stop.
_WRAPPER = re.compile(
    r"ChildFailedError|SignalException|Process(Raised|Exited)Exception|CalledProcessError|RayTaskError"
    r"|TrainingFailedError|KeyboardInterrupt|SystemExit|Horovod detected that one or more processes exited"
    r"|mpirun failed with exit code|: in (user|converted) code:|Caught \w+ in (DataLoader worker|replica|pin memory)"
    r"|Engine core initialization failed|WorkerProc initialization failed|EngineDeadError|WorkerGroupError"
    r"|exited with (a )?non-zero|failed with (exit|return) code"
)
_LAUNCHER = re.compile(r"ChildFailedError|Primary job +terminated normally|(mpirun|prterun)\S* (detected|noticed) that")
_ROOT_CAUSE = re.compile(r"Root Cause \(first observed failure\):(?:.*\n){0,5}?.*\brank +: (\d+)")
_LOST_PEER = re.compile(
    r"Connection(Reset|Refused|Aborted)Error|BrokenPipeError|(Unavailable|Aborted|Cancelled|DeadlineExceeded)Error"
    r"|Dist(Backend|Network|Store)Error|Rendezvous\w+Error|Connection (reset|closed) by peer"
    r"|\b(NCCL|[Gg]loo)\b|\bnccl[A-Z]|Horovod has been shut down|Collective ops is aborted|Socket (closed|Timeout)"
)
_LOGIC_ERRORS = re.compile(
    r"(Value|Type|Key|Index|Name|UnboundLocal|Attribute|Assertion|ZeroDivision|Overflow|Syntax|Indentation|Tab"
    r"|NotImplemented|Recursion|Unicode\w*|InvalidArgument)Error|StopIteration"
)
# An exception that mentions one of these may have a cause outside the program.
_OUTSIDE = re.compile(
    r"(?i)connect|socket|time[d ]*out|unreachable|unavailable|resolve|http(?!s?://)|ssl|url\b|rpc|api.?exception|\bdns"
    r"|network|cuda\b(?![:.]| error: device-side)|cudnn|cublas|\bgpus?\b|\bhip\b|\btpu|driver|\bmpi|memory|\boom"
    r"|resource.?exhausted|\bspace|quota|permission|denied|credential|killed|signal|died|unexpectedly|shared object"
    r"|importerror(?!: (attempted relative|cannot import name))|compil|\bnvcc|actor(died|unavailable)|rayactor"
    r"|undefined symbol|\berrno (?!2\]|17\]|2[01]\])|s3://|gs://"
    r"|(internal|unknown|xlaruntime|jaxruntime|client|eof|dataloss)error"
)
# Libraries report these even with the exceptions that otherwise mean a mistake in the program.
_SURELY_OUTSIDE = re.compile(
    r"(?i)connection (error|re|timed)|not known|timed out|permission denied|credentials|no space"
)
# Python flushes its buffered output after the traceback. With more than this after it, the program went on.
_MOST_CHARACTERS_AFTER = 16 * 1024
_MOST_MESSAGE_LINES = 10
_MOST_LINE_CHARACTERS = 2000

_GO_FRAME = re.compile(r"^\s*(?P<function>\S+)\(.*\)\n\s*(?P<place>\S+\.go:\d+)", re.MULTILINE)
_GO_PLUMBING = re.compile(r"runtime[./]|^panic$|k8s\.io/(apimachinery|client-go)/|^net/http|^testing\.")


class Frame(NamedTuple):
    file: str
    line: str
    function: str | None
    code: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f" in {self.function}" if self.function else "")


@dataclass
class Raised:
    """This is one exception in a log, with the exceptions that it was raised from."""

    # This is where the first of its chain starts, in characters.
    offset: int
    rank: str = ""
    type: str = ""
    message: str = ""
    frames: list[Frame] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    cause: "Raised | None" = None
    is_fatal: bool = True
    has_header: bool = False

    @property
    def chain(self) -> list["Raised"]:
        """Return the chain, from its first exception to this one."""
        chain = [self]
        while chain[0].cause:
            chain.insert(0, chain[0].cause)
        return chain

    @property
    def text(self) -> str:
        return "\n".join(line for each in self.chain for line in each.lines)

    @property
    def said(self) -> str:
        """Return the messages of the chain, without its frames and their code."""
        return "\n".join(f"{each.type}: {each.message}" for each in self.chain)

    @property
    def library(self) -> str:
        """Return the installed package that raised it, or an empty string."""
        found = _PACKAGE.search(self.frames[-1].file) if self.frames else None
        return found[1] if found else ""

    @property
    def is_traced(self) -> bool:
        """Return whether it comes with the user's own frame, or with a whole traceback."""
        return bool(self.own_frame or (self.has_header and self.frames))

    @property
    def headline(self) -> str:
        line = f"{self.type.rpartition('.')[2]}: {self.message}".removesuffix(": ")
        return make_printable(shorten(redact(line), 400))

    @property
    def own_frame(self) -> Frame | None:
        """Return the innermost frame that is not a library's."""
        frames = (frame for each in self.chain for frame in each.frames if not LIBRARY.search(frame.file))
        return next(reversed(list(frames)), None)

    @property
    def place(self) -> str | None:
        return f"{frame.file}:{frame.line}" if (frame := self.own_frame) else None

    @property
    def has_lost_a_peer(self) -> bool:
        return not _LOGIC_ERRORS.fullmatch(self.type.rpartition(".")[2]) and any(
            _LOST_PEER.search(f"{each.type}: {each.message}") for each in self.chain
        )

    @property
    def is_programs_own(self) -> bool:
        """Return whether nothing in it points outside the program. A client that submits jobs is not the program."""
        if self.has_lost_a_peer or (self.frames and _CLIENT.search(self.frames[-1].file)):
            return False
        if choose_by_pattern(load_mistakes(), self.chain[0].said):
            return True
        return all(
            (_LOGIC_ERRORS.fullmatch(each.type.rpartition(".")[2]) and not _SURELY_OUTSIDE.search(each.message))
            or (each.frames and not _OUTSIDE.search(f"{each.type}: {each.message}"))
            for each in self.chain
        )

    def describe(self) -> str:
        """Return the exception and the user's own frame, on one line."""
        where = [f"at {self.own_frame}" if self.own_frame else "", f"on {self.rank}" if self.rank else ""]
        return self.headline + (make_printable(f" ({' '.join(filter(None, where))})") if any(where) else "")

    def quote(self) -> list[str]:
        """Return the exception, the user's own frame with its code, and the exception that the chain began with."""
        quoted = [self.headline]
        if frame := self.own_frame:
            quoted.append(make_printable(shorten(redact(f"at {frame}: {frame.code}".removesuffix(": ")), 400)))
        return [*quoted, f"which followed {self.chain[0].headline}"] if self.cause else quoted


class _RankReader:
    """This reads the lines of one rank, and collects its exceptions."""

    def __init__(self, rank: str) -> None:
        self.found: list[Raised] = []
        self.size_after_last = 0
        self._rank = rank
        self._open: Raised | None = None
        self._message_lines_left = 0
        self._is_in_graph_error = self._is_chained = self._is_harmless = False

    def read(self, line: str, offset: int) -> None:
        self.size_after_last += len(line)
        frame = _FRAME.match(line) or (_DRAWN_FRAME.fullmatch(line) if self._open else None)
        if _CHAINED.search(line):
            self._is_chained = bool(self.found)
            self._is_in_graph_error = False
            self._message_lines_left = 0
        elif _NOT_FATAL.search(line):
            self._is_harmless = True
            self._message_lines_left = 0
        elif _HEADER.search(line):
            self._begin(offset).has_header = True
        elif self._is_in_graph_error:
            self._read_graph_error(line, is_frame=bool(frame))
        elif frame:
            raised = self._open or self._begin(offset)
            raised.frames.append(Frame(frame["file"], frame["line"], frame["function"]))
            raised.lines.append(line)
        elif named := _EXCEPTION.fullmatch(line) or (self._open and _OTHER_EXCEPTION.fullmatch(line)):
            self._end(self._open or self._begin(offset), named)
        elif self._open and self._open.frames and line[:1].isspace():
            self._open.lines.append(line)
            if not self._open.frames[-1].code:
                self._open.frames[-1] = self._open.frames[-1]._replace(code=line.strip())
        elif self._message_lines_left and line.strip() and not _LOG_LINE.match(line):
            self._message_lines_left -= 1
            self.found[-1].lines.append(line)
            self.found[-1].message = self.found[-1].message or line.strip()
        else:
            self._message_lines_left = 0

    def _begin(self, offset: int) -> Raised:
        self._open = Raised(offset, self._rank, is_fatal=not self._is_harmless)
        if self._is_chained:
            cause = self._open.cause = self.found.pop()
            self._open.offset = cause.offset
            self._open.is_fatal = cause.is_fatal
        self._is_in_graph_error = self._is_chained = self._is_harmless = False
        self._message_lines_left = 0
        return self._open

    def _end(self, raised: Raised, named: re.Match[str]) -> None:
        raised.message = (named["message"] or "").strip()
        # Ray names the exception that it wraps, and repeats it with its traceback below, unless that is cut off.
        raised.type = named.groupdict().get("inner") or named["type"]
        raised.lines.append(named[0])
        self.found.append(raised)
        self._open = None
        self._message_lines_left = _MOST_MESSAGE_LINES
        self.size_after_last = 0
        self._is_in_graph_error = raised.message.startswith("Graph execution error")

    def _read_graph_error(self, line: str, *, is_frame: bool) -> None:
        """Read on through TensorFlow's stack of where a node was defined, which comes before the real message."""
        raised = self.found[-1]
        if "[[" in line or "[Op:" in line:
            self._is_in_graph_error = False
        elif line.strip() and not is_frame and not line.startswith(("    ", "Detected at", "Node: ")):
            raised.message = line.strip()
        raised.lines.append(line)
        self.size_after_last = 0


def find_fatal_exception(log: str) -> Raised | None:
    """Return the exception that ended the program. If several ranks failed, it is that of the first to fail."""
    readers = _read_ranks(log) if "Error" in log or "Exception" in log or "Traceback" in log else {}
    has_launcher = bool(readers and _LAUNCHER.search(log))
    found = [
        raised
        for reader in readers.values()
        if has_launcher or reader.size_after_last < _MOST_CHARACTERS_AFTER
        for raised in _list_candidates(reader)
    ]
    found = sorted([raised for raised in found if raised.frames] or found, key=lambda raised: raised.offset)
    # A rank that lost a peer failed because of that peer.
    found = [raised for raised in found if not raised.has_lost_a_peer] or found
    if not (has_launcher or len({raised.rank for raised in found}) > 1):
        return found[-1] if found else None
    if root := _ROOT_CAUSE.search(log):
        found = [each for each in found if each.offset > root.start() or each.rank == f"rank {root[1]}"] or found
    return found[0] if found else None


def _list_candidates(reader: _RankReader) -> list[Raised]:
    found = []
    for raised in (raised for raised in reader.found if raised.is_fatal):
        real = [each for each in raised.chain if not _WRAPPER.search(f"{each.type}: {each.message}")]
        found += real[-1:]
    # One process dies of its last exception. Lines with no rank may come from several processes.
    return ([each for each in found if each.frames] or found)[-1:] if found and found[0].rank else found


def _read_ranks(log: str) -> dict[str, _RankReader]:
    readers: dict[str, _RankReader] = {}
    for offset, rank, line in _split_lines(log):
        if rank not in readers:
            readers[rank] = _RankReader(rank)
        readers[rank].read(line, offset)
    return readers


def _split_lines(log: str) -> Iterator[tuple[int, str, str]]:
    """Yield each line's offset, the rank that printed it if that is known, and its text without the prefix."""
    offset = 0
    for whole in log.split("\n"):
        line = whole if len(whole) <= _MOST_LINE_CHARACTERS else shorten(whole, 1900)
        prefix = _PREFIX.match(line)
        assert prefix
        number = prefix["rank"] or prefix["mpi"]
        process = prefix["pid"] and f"process {prefix['pid']}"
        rank = f"rank {number}" if number else process or prefix["pod"] or prefix["node"] or prefix["host"] or ""
        yield offset, rank, line[prefix.end() :].rstrip()
        offset += len(whole) + 1


def find_panicking_frame(stack: str) -> str:
    """Return the first frame of a Go panic that is the program's own, or an empty string."""
    lines = "\n".join(line[:_MOST_LINE_CHARACTERS] for line in stack[:65536].replace("\\n", "\n").split("\n", 80)[:80])
    frames = _GO_FRAME.finditer(lines.replace("\\t", "\t"))
    own = (frame for frame in frames if not _GO_PLUMBING.search(frame["function"]))
    return next((f"{frame['place']} in {frame['function'].rpartition('/')[2]}" for frame in own), "")
