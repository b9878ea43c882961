"""Find the cause in a text: a log, an event, an answer of the API server, or whatever someone pasted."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from harness.diagnosis import advice
from harness.diagnosis.rulebook import PEER_CAUSES, PROGRAM_ERROR, Rule, Source, load_rules
from harness.diagnosis.scanning import Hit, Scan, choose_by_pattern, compile_pattern
from harness.diagnosis.tracebacks import Raised, find_fatal_exception, find_panicking_frame
from harness.model.causes import CAUSES
from harness.model.failures import EXIT_FAILED, Failure
from harness.model.redaction import redact
from harness.model.text import get_last_lines, make_printable, shorten

_SHOWN_LINES = 15
# These causes say only who complained. Each maps to the source of the text in its evidence.
_VAGUE = {
    "api-error": Source.API,
    "invalid-job-spec": Source.API,
    "operator-install-failed": Source.API,
    "image-load-failed": Source.TOOL,
    "kind-failed": Source.TOOL,
}
# These speak of a job's own manifest and pods, which an operator's manifests are not.
_OF_A_JOB = ("invalid-job-spec", "invalid-name")
# Healthy programs print these, some of them as errors.
_NOTICE = re.compile(
    r"oneDNN|cpu_feature_guard|To enable the(m in other| following instructions)|absl::InitializeLog|TF-TRT|TensorRT"
    r"|Unable to register cu\w+ factory|computation placer already registered|Could not find cuda drivers|NUMA node"
    r"|failed call to cuInit|cuda_diagnostics|Could not load dynamic library|cudart dlerror|SO_REUSEPORT"
    r"|OMP_NUM_THREADS|(Future|Deprecation|User)Warning|warnings\.warn\(|Instructions for updating|is deprecated|^\W*$"
)

# This is the error in a controller's line of JSON, which its stack trace follows.
_LOGGED_ERROR = re.compile(r'"reconcileID": ?"[\w-]*".{0,1000}?"error": ?"(.{1,2000}?)"(?:, ?"\w+": ?"|\}$)', re.M)


class RuleMatch(NamedTuple):
    rule: Rule
    lines: tuple[str, ...]
    # This is the exception that ended the program, if the text has one that the rule explains.
    exception: Raised | None = None

    @property
    def key_line(self) -> str:
        """Return the one line that best says what happened."""
        if self.exception and (self.rule is PROGRAM_ERROR or _is_found(self.rule, self.exception.text)):
            return self.exception.describe()
        return re.sub(r"\s*\n\s*", " ", min(self.lines, key=len))

    def to_failure(self, summary: str = "", evidence: Iterable[str] | None = None) -> Failure:
        rule = self.rule
        quoted = self.exception.quote() if self.exception else []
        message = self.exception.message if self.exception else ""
        others = (line for line in self.lines if not (message and line.endswith(message) and len(line) < 400))
        remedy = " ".join([*rule.describe_details("\n".join(self.lines)), self._choose_remedy()])
        return Failure.of(
            rule.cause,
            summary or (self.key_line if rule is PROGRAM_ERROR else rule.means),
            [*quoted, *others] if evidence is None else evidence,
            remedy=remedy,
            blame=rule.blame,
        ).at(self.exception.place if self.exception else None)

    def _choose_remedy(self) -> str:
        if self.exception and self.rule is PROGRAM_ERROR:
            return advice.suggest_correction(self.exception)
        # The lines come first, since a traceback passes through libraries that have no part in the failure.
        fitting = choose_by_pattern(self.rule.remedies, "\n".join(self.lines))
        if self.exception and not fitting:
            fitting = choose_by_pattern(self.rule.remedies, self.exception.text)
        return fitting or self.rule.remedy or CAUSES[self.rule.cause].remedy


@functools.lru_cache(maxsize=64)
def recognise(text: str, *sources: Source) -> RuleMatch | None:
    return _choose_rule(Scan([text.encode(errors="replace")]), sources)


def classify(text: str, source: Source, otherwise: str, summary: str, evidence: Iterable[str]) -> Failure:
    """Return a failure with the cause that the text proves, or else with the cause `otherwise`."""
    matched = recognise(text, source)
    return matched.to_failure(summary, evidence) if matched else Failure.of(otherwise, summary, evidence)


def diagnose_text(chunks: Iterable[bytes]) -> Failure:
    """Diagnose text whose source is not known."""
    scan = Scan(chunks)
    ending = scan.get_ending().data.decode(errors="replace")
    matched = _choose_rule(scan, tuple(Source))
    # This may be an excerpt, in which an exception's last line alone does not show whose code raised it.
    if matched and (matched.rule is not PROGRAM_ERROR or (matched.exception and matched.exception.is_traced)):
        failure = advice.adapt_to_outside(matched.to_failure())
        frame = failure.cause == "operator-crash" and find_panicking_frame(ending[max(ending.find("panic"), 0) :])
        return failure.add_evidence(make_printable(f"at {frame}")) if frame else failure
    last, evidence = quote_ending(ending, _SHOWN_LINES)
    if logged := _LOGGED_ERROR.findall(ending):
        summary = f"nothing in this text proves a cause; its last error is: {make_printable(redact(logged[-1]))}"
        return Failure.of("undetermined", shorten(summary, 500), evidence, remedy=advice.READ_THE_CONTROLLERS_LOG)
    summary = f"nothing in this text proves a cause; it ends with: {last}"
    return Failure.of("undetermined", summary, evidence, remedy=advice.suggest_next_step(ending))


def quote_ending(log: str, count: int) -> tuple[str, list[str]]:
    """Return the last thing of note in a log, and its last lines without harmless notices."""
    lines = [make_printable(line) for line in get_last_lines(log, 200)]
    telling = [line for line in lines if not _NOTICE.search(line)][-count:] or lines[-1:]
    if (exception := find_fatal_exception(log[-Scan.ENDING_BYTES :])) and exception.frames:
        return exception.describe(), list(dict.fromkeys([*exception.quote(), *telling[-count // 3 :]]))
    return exception.headline if exception else shorten("".join(telling[-1:]).strip(), 400), telling


def _choose_rule(scan: Scan, sources: tuple[Source, ...]) -> RuleMatch | None:
    rules = (rule for rule in load_rules() if rule.seen_in & {*sources} and _applies(rule, scan))
    found = [(rule, scan.hits(rule.pattern)) for rule in rules]
    ending = scan.get_ending()
    log = ending.data.decode(errors="replace")
    if exception := find_fatal_exception(log):
        start = ending.offset + len(log[: exception.offset].encode())
        found = _keep_relevant(found, exception, start)
    if not found:
        is_own = exception and exception.is_programs_own and Source.LOG in sources
        return RuleMatch(PROGRAM_ERROR, (exception.headline,), exception) if exception and is_own else None
    best = found[0][0]
    proof = sorted(hit for rule, hits in found if rule.cause == best.cause for hit in hits)
    is_explained = exception and exception.frames and Source.LOG in best.seen_in
    return RuleMatch(best, tuple(dict.fromkeys(hit.line for hit in proof)), exception if is_explained else None)


def _keep_relevant(found: list[tuple[Rule, list[Hit]]], exception: Raised, start: int) -> list[tuple[Rule, list[Hit]]]:
    """Keep the matches that can explain the exception that ended the program, which starts at this offset."""
    text = exception.text
    is_own = exception.is_programs_own
    inside = [rule for rule, _ in found if _is_found(rule, text)]
    # A replica that lost a peer did not die of its own trouble, so that may be anywhere in the text.
    if not is_own and (all(rule.cause in PEER_CAUSES for rule in inside) if inside else exception.has_lost_a_peer):
        return found

    def is_relevant(rule: Rule, hits: list[Hit]) -> bool:
        if rule.hint:
            return not is_own and (hits[-1].offset >= start or rule.seen_in != {Source.LOG})
        # A program got past whatever it logged before an exception that has a cause of its own.
        return rule.seen_in != {Source.LOG} or not (exception.frames and (is_own or inside))

    return [(rule, hits) for rule, hits in found if rule in inside or is_relevant(rule, hits)]


def _is_found(rule: Rule, text: str) -> bool:
    return bool(compile_pattern(rule.pattern).search(text.encode(errors="replace")))


def _applies(rule: Rule, scan: Scan) -> bool:
    if not scan.has(rule.pattern) or scan.has(rule.refuted_by) or (rule.given and not scan.has(rule.given)):
        return False
    return not scan.has(rule.recovery) or scan.hits(rule.recovery)[-1].offset <= scan.hits(rule.pattern)[-1].offset


def refine_cause(failure: Failure) -> Failure:
    """Replace a cause that says only who complained by the one that the complaint proves."""
    if failure.cause not in _VAGUE or failure.exit_code != EXIT_FAILED:
        return failure
    matched = recognise("\n".join([failure.summary, *failure.evidence]), _VAGUE[failure.cause])
    if not matched or matched.rule.hint or matched.rule.cause == failure.cause:
        return failure
    if matched.rule.cause in _OF_A_JOB and failure.cause not in _OF_A_JOB:
        return failure
    return matched.to_failure(failure.summary, failure.evidence)
