"""Recognise the files that hold a user's credentials, which must not go into an image by accident."""

import fnmatch
import functools
import re
import tomllib
from pathlib import Path

from harness.host import files
from harness.model.redaction import SHORTEST_SECRET
from harness.model.secret_values import find_secrets

_FOLDERS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".config/gcloud", ".config/gh")
_FILES = (
    *(".env", ".env[._-]*", "*.env", ".envrc", ".secrets", "kubeconfig", "*.kubeconfig"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk"),
    *(".netrc", "_netrc", ".git-credentials", ".pypirc", ".npmrc", ".pgpass", ".my.cnf", ".htpasswd", ".dockercfg"),
    *(".boto", ".s3cfg", "rclone.conf", ".vault-token", ".databrickscfg", "kaggle.json", "client_secret*.json"),
    *("huggingface/token", "huggingface/stored_tokens", ".huggingface/token", "*.tfstate", "*.tfstate.backup"),
    *(".streamlit/secrets.toml", ".*_history"),
)
# An editor or a person adds this to the name of a copy.
_BACKUP_SUFFIX = re.compile(r"(?<=[^.])(~|\.(bak|backup|old|orig|save|sw[op]))$")
# These show which variables there are, or are programs, which a job cannot do without.
HARMLESS_SUFFIXES = (".example", ".sample", ".template", ".dist", ".py", ".sh")
# No credential file is larger, and reading a data set for this would be slow.
_MOST_BYTES = 256 << 10
# A file is a credential if it matches all of one row.
_CONTENTS = (
    (rb"^-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----\r?$",),
    # A key inside YAML or JSON.
    (rb"-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\[rn])+[A-Za-z0-9+/]{60}",),
    # Google's keys and logins.
    (rb'"type"\s*:\s*"(service_account|authorized_user)"', rb'"(private_key|refresh_token)"\s*:'),
    # A kubeconfig, as YAML and as JSON.
    (rb"^clusters:", rb"^users:", rb"^contexts:|^[ -]+user:"),
    (rb'"clusters"\s*:', rb'"users"\s*:', rb'"current-context"\s*:'),
    # A Secret's manifest, Docker's logins, and AWS's.
    (rb"""^kind: *["']?Secret\b""", rb"^(data|stringData):"),
    (rb"^kind: *(Secret)?List\b", rb"^[ -]+kind: *Secret\b", rb"^[ -]+(data|stringData):"),
    (rb"\A\s*\{", rb'"kind"\s*:\s*"Secret"', rb'"(data|stringData)"\s*:'),
    (rb'"auths"\s*:', rb'"(auth|identitytoken)"\s*:'),
    (rb"^aws_secret_access_key *= *[\w/+]{40}\r?$",),
)


def is_credential(path: Path) -> bool:
    """Say whether a folder or a link has a credential's name, or a file has such a name or such content."""
    if _has_name(path, _FOLDERS):
        return True
    if path.is_dir() or (path.name.endswith(HARMLESS_SUFFIXES) and path.name != ".env.sh"):
        return False
    original = path.parent / _BACKUP_SUFFIX.sub("", path.name.lower())
    if _has_name(original, _FILES):
        return True
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return False
    content = files.decode(path.read_bytes(), "replace").encode()
    if b"\0" in content:
        return False
    if path.name == "harness.toml" and _has_secret_setting(content):
        return True
    return any(all(re.search(pattern, content, re.MULTILINE) for pattern in row) for row in _CONTENTS)


def _has_secret_setting(content: bytes) -> bool:
    try:
        settings = tomllib.loads(content.decode())
    except ValueError:
        return False
    return any(len(secret) >= SHORTEST_SECRET for secret in find_secrets(settings))


def is_in_credential_folder(path: Path) -> bool:
    return any(_has_name(parent, _FOLDERS) for parent in path.parents)


def _has_name(path: Path, names: tuple[str, ...]) -> bool:
    # Trying every name in turn is slow, and the last part alone rules out almost every path.
    return bool(_compile_last_parts(names).match(path.name)) and any(map(path.match, names))


@functools.cache
def _compile_last_parts(names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(name.rpartition("/")[2]) for name in names))
