"""A container that a signal ends exits with 128 plus the signal's number."""

from harness.model.failures import EXIT_SIGNAL_BASE

# The numbers are Linux's, whatever system the harness runs on.
_SIGNALS = {
    1: "SIGHUP",
    2: "SIGINT",
    3: "SIGQUIT",
    4: "SIGILL, an illegal instruction",
    5: "SIGTRAP",
    6: "SIGABRT, an abort",
    7: "SIGBUS",
    8: "SIGFPE, an arithmetic error",
    9: "SIGKILL",
    11: "SIGSEGV, a segmentation fault",
    13: "SIGPIPE",
    14: "SIGALRM",
    15: "SIGTERM",
    24: "SIGXCPU",
    25: "SIGXFSZ",
    31: "SIGSYS, a forbidden system call",
}
# These are SIGILL, SIGABRT, SIGFPE and SIGSEGV.
NATIVE_CRASH_CODES = (132, 134, 136, 139)


def name_signal(code: int) -> str:
    """Return what follows an exit code in a sentence, such as ` (SIGKILL)`. It is empty if no signal gives the code."""
    name = _SIGNALS.get(code - EXIT_SIGNAL_BASE)
    return f" ({name})" if name else ""
