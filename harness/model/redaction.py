"""Know the secrets, and mask them in text. file_redaction.py applies this to all that is stored or shown.

There is one registry of known secrets for the whole process, so that no caller can forget to pass it on.

A secret can be a plain word. It is masked like any other, except in the fields that identify an object. If the word
is public anyway, as `worker` is, it also stays in the harness's own sentences and inside longer names.
"""

import base64
import html
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from harness.model.kinds.registry import KINDS
from harness.model.objects import Json, dig, make_variables
from harness.model.secret_values import find_public_words, find_secrets, is_plain_word

MASK = "[redacted]"
# Masking shorter values, such as "true" or "admin", would make every log unreadable.
SHORTEST_SECRET = 6
ANSI_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\)|\(B)")

# Each shape holds one of the signs beside it, which are far quicker to look for.
# Every repetition either is bounded or ends the match, which keeps the time linear.
_SHAPES = [
    (signs, re.compile(pattern))
    for signs, pattern in (
        (
            ["PRIVATE KEY"],
            r"(?P<keep>)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\\[rn]|[\sA-Za-z0-9+/=])*"
            r"(?:-----END [A-Z ]{0,32}-----)?",
        ),
        (["eyJ"], r"(?P<keep>)eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
        (
            ["ya29.", "AIza", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "AKIA"],
            r"(?P<keep>)(?:ya29\.[\w.-]{16,}|AIza[\w-]{35}|gh[pousr]_\w{30,}|github_pat_\w{30,}|AKIA[A-Z0-9]{16})",
        ),
        (["earer ", ": Basic "], r"(?P<keep>(?:[Bb]earer|[Aa]uthorization: Basic) )[\w.~+/=-]{16,}"),
        (["://"], r"(?P<keep>://)[^\s/@:]{0,256}+:[^\s/@]{1,512}+(?:@[^\s/@\"',]{1,128}+){0,4}(?=@)"),
        # A password can hold a slash, but digits before the slash are a port.
        (["://"], r"(?P<keep>://)[\w.%+-]{0,256}+:(?!\d{1,5}\b|\$)[^\s@\"']{1,256}+(?=@)"),
        # A token can be the whole login. A user's name is short, or is made of lower-case words.
        (["://"], r"(?P<keep>https?://)(?![a-z.-]{1,20}@)[\w.%+=~-]{12,512}+(?=@)"),
        # A reference to a variable is not a secret.
        (
            ["?", "&"],
            r"(?P<keep>[?&](?i:[\w-]{0,32}(?:token|signature|secret|password|credential|api[_-]?key)|sig)=)"
            r"(?![$<{\[])[^\s&\"'<>\\]+",
        ),
    )
]
_SHAPE_SIGNS = {sign for signs, _ in _SHAPES for sign in signs}
# The harness and Kubernetes use these words in their own sentences.
_VOCABULARY = """
    artifacts attempt builtin cluster condition container crashed created default deleted deploy embedded existing
    exited expected failed failure finish harness images kubeflow kubernetes memory module namespace operator passed
    pending provision python reference replica results running service skipped started status stopped succeeded
    teardown timeout training
"""
_NAMES_IN_JOBS = [name for kind in KINDS.values() for name in (*kind.role_names, kind.main_container) if name]
_ALWAYS_PUBLIC = frozenset(word.lower() for word in (*_VOCABULARY.split(), *_NAMES_IN_JOBS))
# With more secrets than this, one pass over the text is quicker than one search for each.
_MOST_SEARCHES = 1024
# pytest keeps fewer characters than this on each side of a cut.
_LONGEST_REMNANT = 1000


class _Registry:
    def __init__(self) -> None:
        self.longest = 0
        self.public_words = set(_ALWAYS_PUBLIC)
        self.protected: set[str] = set()
        # These are the uids and versions of the listed objects whose secrets are known.
        self.searched: set[tuple[str, str]] = set()
        self._secrets: set[str] = set()
        self._by_prefix: dict[str, set[str]] = {}
        # A signal's handler writes a file, perhaps while its thread holds this.
        self._lock = threading.RLock()

    def add(self, secrets: Iterable[str]) -> None:
        with self._lock:
            for secret in secrets:
                # Text may be masked twice, which must leave the mask as it is.
                if secret in MASK:
                    continue
                self._secrets.add(secret)
                self._by_prefix.setdefault(secret[:SHORTEST_SECRET], set()).add(secret)
                self.longest = max(self.longest, len(secret.encode(errors="replace")))

    def find_in(self, text: str) -> list[str]:
        """Return the secrets that the text holds, longest first, since one can be part of another."""
        with self._lock:
            if len(self._secrets) <= _MOST_SEARCHES:
                candidates = list(self._secrets)
            else:
                pieces = (text[start : start + SHORTEST_SECRET] for start in range(len(text)))
                prefixes = set(filter(self._by_prefix.__contains__, pieces))
                candidates = [secret for prefix in prefixes for secret in self._by_prefix[prefix]]
        return sorted((secret for secret in candidates if secret in text), key=lambda secret: (-len(secret), secret))

    def list_all(self) -> list[str]:
        with self._lock:
            return list(self._secrets)

    def is_public(self, secret: str) -> bool:
        return is_plain_word(secret) and secret.lower() in self.public_words


_registry = _Registry()


def forget_secrets() -> None:
    """Start again with no known secret, as a new process does. Tests call this."""
    global _registry
    _registry = _Registry()


def protect(secret: str) -> None:
    """Mask this value from now on: as it is, line by line, in base64 and with the usual escapes."""
    if len(secret.strip()) >= SHORTEST_SECRET and secret != MASK and secret not in _registry.protected:
        _registry.add([form for form in _spell(secret) if len(form) >= SHORTEST_SECRET])
        _registry.protected.add(secret)


def _spell(secret: str) -> Iterator[str]:
    stripped = secret.strip()
    yield from (stripped, json.dumps(secret)[1:-1], json.dumps(stripped)[1:-1])
    # Flux's certificate has this word as a heading, and so has every object.
    yield from {line.strip() for line in ANSI_SEQUENCE.sub("", secret).splitlines()} - {"metadata"}
    if "\n" not in stripped:
        yield from _escape(stripped)
    # A shell drops a value's last newline, and `echo` adds one.
    for variant in {secret, stripped, f"{stripped}\n"}:
        raw = variant.encode(errors="replace")
        yield base64.b64encode(raw).decode()
        # The base64 command wraps its output like this.
        yield from base64.encodebytes(raw).decode().split()


def _escape(line: str) -> Iterator[str]:
    raw = line.encode(errors="replace")
    in_json = json.dumps(line, ensure_ascii=False)[1:-1]
    yield from (in_json, json.dumps(in_json)[1:-1], repr(line)[1:-1], repr(raw)[2:-1])
    # Go's JSON has these escapes.
    yield in_json.replace("&", r"\u0026").replace("<", r"\u003c").replace(">", r"\u003e")
    # YAML and the shell quote like this.
    yield from (line.replace("'", "''"), line.replace("'", """'"'"'"""))
    yield from (html.escape(line), html.escape(line, quote=False), quote(raw), quote(raw, safe=""), quote_plus(raw))
    # Inside longer base64, as in a login's header, its spelling depends on where it starts.
    for offset, mixed in ((0, 0), (1, 2), (2, 3)):
        yield base64.b64encode(bytes(offset) + raw).decode()[mixed : (offset + len(raw)) * 4 // 3]


def protect_secrets_in(data: object) -> None:
    """Learn the secrets anywhere in a spec, in settings or in a cluster's object."""
    _registry.public_words.update([word.lower() for word in find_public_words(data)])
    for secret in set(find_secrets(data)):
        protect(secret)


def protect_secrets_in_listing(listing: Json) -> None:
    """Learn the secrets in a server's list of objects. Waits list the same versions again and again."""
    for obj in listing.get("items") or ():
        version = dig(obj, "metadata", "uid"), dig(obj, "metadata", "resourceVersion")
        if not (all(version) and version in _registry.searched):
            protect_secrets_in(obj)
            _registry.searched.add(version)


def protect_variables(variables: Mapping[str, str]) -> None:
    protect_secrets_in({"env": make_variables(variables)})


def longest_secret() -> int:
    return _registry.longest


def redact(text: str) -> str:
    """Mask every secret. This is for text that came from a program or a user, such as a log."""
    return _redact(text, lambda _: False)


def redact_message(text: str) -> str:
    """Mask every secret but public words. This is for the harness's own sentences, whose quotes `redact` has seen."""
    return _redact(text, _registry.is_public)


def redact_name(text: str) -> str:
    """Mask every secret but plain words."""
    return _redact(text, is_plain_word)


def redact_token(text: str) -> str:
    """Mask every secret but single words and public ones."""
    return _redact(text, lambda secret: (secret.isalpha() and is_plain_word(secret)) or _registry.is_public(secret))


def redact_shapes(text: str) -> str:
    """Mask only what looks like a credential."""
    if present := {sign for sign in _SHAPE_SIGNS if sign in text}:
        for shape in (shape for signs, shape in _SHAPES if not present.isdisjoint(signs)):
            text = shape.sub(lambda found: found["keep"] + MASK, text)
    return text


def redact_abridged(text: str) -> str:
    """Also mask what is left of a secret beside `...`, in a message that someone else has shortened."""
    text = redact_message(text)
    for secret in _registry.list_all():
        has_remnant = secret[:SHORTEST_SECRET] in text or secret[-SHORTEST_SECRET:] in text
        if has_remnant and not is_plain_word(secret):
            for size in range(min(len(secret), _LONGEST_REMNANT), SHORTEST_SECRET - 1, -1):
                text = text.replace(f"{secret[:size]}...", f"{MASK}...").replace(f"...{secret[-size:]}", f"...{MASK}")
    return text


def holds_secret(text: str) -> bool:
    return redact(text) != text


def _redact(text: str, is_spared: Callable[[str], bool]) -> str:
    # A colour code inside a secret hides it from the search, but not from a reader.
    if "\x1b" in text:
        plain = ANSI_SEQUENCE.sub("", text).replace("\x1b", "\\x1b")
        if (masked := _mask(plain, is_spared)) != plain:
            return masked
    return _mask(text, is_spared)


def _mask(text: str, is_spared: Callable[[str], bool]) -> str:
    for secret in _registry.find_in(text):
        if is_spared(secret):
            continue
        if _registry.is_public(secret):
            # It stays inside a longer name, such as worker-0 or tensorflow.python.
            word = re.escape(secret)
            text = re.sub(rf"{word}(?<!\w[-_./]{word})(?![-_./]?[^\W_])", MASK, text)
        elif secret.isdecimal():
            # It stays inside a longer number, such as a build's id or a loss.
            text = re.sub(rf"{secret}(?<!\d{secret})(?<!\d\.{secret})(?!\.?\d)", MASK, text)
        else:
            text = text.replace(secret, MASK)
    return redact_shapes(text)
