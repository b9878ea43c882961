"""Google credentials from an Airflow Connection, handed to a step as application default credentials."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from airflow.sdk import Connection

from harness.model import redaction
from harness.model.failures import error

_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
# Ignoring one of these would mean acting as some other account.
_UNSUPPORTED = ("key_secret_name", "credential_config_file", "impersonation_chain", "idp_issuer_url")


@contextmanager
def google_variables(connection_id: str | None) -> Iterator[dict[str, str]]:
    extra = _extra_of(connection_id) if connection_id else {}
    if key := extra.get("keyfile_dict"):
        text = key if isinstance(key, str) else json.dumps(key)
        redaction.protect(text)
        with tempfile.NamedTemporaryFile("w", prefix="tfjob-key-", suffix=".json") as private:
            private.write(text)
            private.flush()
            yield {_VARIABLE: private.name}
    else:
        yield {_VARIABLE: str(extra["key_path"])} if extra.get("key_path") else {}


def _extra_of(connection_id: str) -> dict[str, object]:
    remedy = "Give it key_path or keyfile_dict, or drop google_connection to use the worker's own credentials."
    try:
        written = Connection.get(connection_id).extra_dejson
    except Exception as problem:
        # Each release of Airflow has its own exception for this.
        summary = f"the Airflow Connection {connection_id} cannot be read: {problem}"
        raise error("cloud-access-denied", summary, remedy="Create it, or correct google_connection.") from problem
    extra = {name.removeprefix("extra__google_cloud_platform__"): value for name, value in written.items()}
    if unsupported := [name for name in _UNSUPPORTED if extra.get(name)]:
        summary = f"the Airflow Connection {connection_id} uses {unsupported[0]}, which the harness does not"
        raise error("cloud-access-denied", summary, remedy=remedy)
    return extra
