import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.clusters.embedded import pki
from harness.model import redaction
from harness.model.logs import BoundedLog
from harness.model.text import shorten

JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ0ZXN0In0.c2lnbmF0dXJlLXBhcnQ"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"token={JWT};", "token=[redacted];"),
        ("Authorization: Bearer abcdefghijklmnopqrstuvwxyz", "Authorization: Bearer [redacted]"),
        ("got ya29." + "a" * 40, "got [redacted]"),
        ("clone https://me:hunter2@git.example/x", "clone https://[redacted]@git.example/x"),
        ("see https://git.example:443/a@b, bearer of news", "see https://git.example:443/a@b, bearer of news"),
    ],
)
def test_credentials_are_known_by_their_shape(text, expected):
    assert redaction.redact(text) == expected


def test_a_private_key_goes_whole_also_from_inside_json():
    key = pki.new_signing_key()
    assert redaction.redact(f"a {key}b") == "a [redacted]\nb"
    assert redaction.redact(key.replace("\n", "\\n")) == "[redacted]\\n"


def test_a_secrets_values_go_in_each_spelling_and_short_ones_stay():
    encoded = base64.b64encode(b"line-one\nline-two").decode()
    redaction.protect_secrets_in({"kind": "Secret", "data": {"a": encoded}, "stringData": {"b": "true"}})
    assert redaction.redact(f"{encoded} line-two true") == "[redacted] [redacted] true"


def test_only_variables_with_secret_names_are_secret():
    names = {"AWS_SECRET_ACCESS_KEY": "aaaaaaaa", "HF_TOKEN": "bbbbbbbb", "TOKENIZER": "wordpiece"}
    redaction.protect_secrets_in({"env": [{"name": name, "value": value} for name, value in names.items()]})
    assert redaction.redact(" ".join(names.values())) == "[redacted] [redacted] wordpiece"


@given(st.lists(st.binary(max_size=50), max_size=20))
def test_a_short_log_is_kept_whole_however_it_arrives(chunks):
    log = BoundedLog(keep=500)
    for chunk in chunks:
        log.append(chunk)
    assert log.text() == b"".join(chunks).decode(errors="backslashreplace")


@given(st.integers(1, 19))
def test_no_part_of_a_secret_survives_where_a_long_log_is_cut(offset):
    secret, keep = "S" * 20, 20_000
    redaction.protect(secret)
    log = BoundedLog(keep)
    for part in ("a" * (keep - offset), secret, "." * keep, secret, "z" * (keep - offset)):
        log.append(part.encode())
    assert set(log.text().splitlines()[0] + log.text().splitlines()[-1]) == {"a", "z"}


def test_no_part_of_a_secret_survives_where_a_long_line_is_shortened():
    redaction.protect("S" * 20)
    assert "S" not in shorten("a" * 20 + "S" * 20 + "z" * 500, 100)
