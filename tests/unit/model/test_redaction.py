import base64
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.diagnosis.job_causes import diagnose_record
from harness.host import certificates
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model import redaction
from harness.model.failures import Failure
from harness.model.file_redaction import redact_file
from harness.model.logs import BoundedLog
from harness.model.text import get_last_lines, shorten
from harness.pipeline.builds.directory import BuildDirectory
from harness.runner.recording import artifacts
from tests.support import records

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
    key = certificates.make_signing_key()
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


def save_yaml(objects):
    return redact_file("objects.yaml", artifacts.render_yaml(objects).encode()).decode()


def protect_secret(**values):
    redaction.protect_secrets_in({"kind": "Secret", "stringData": values})


def protect_variable(name, value):
    redaction.protect_secrets_in({"env": [{"name": name, "value": value}]})


@pytest.mark.parametrize(
    "name",
    ["PGPASSWORD", "CLIENTSECRET", "apiToken", "MYSQL_PWD", "DB_PASS", "dbPass", "SECRET_KEY_BASE", "API_KEY_2"],
)
def test_a_secret_name_is_known_in_any_style(name):
    protect_variable(name, "value-4711")
    assert redaction.redact("value-4711") == redaction.MASK


@pytest.mark.parametrize("name", ["PWD", "OLDPWD", "BYPASS", "MAX_TOKENS", "PASSWORD_FILE", "SORT_KEY"])
def test_a_name_that_only_resembles_a_secret_one_is_not(name):
    protect_variable(name, "value-4711")
    assert redaction.redact("value-4711") == "value-4711"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://T0kenAsTheLogin@git.example/x", "https://[redacted]@git.example/x"),
        ("postgres://u:ab/cd@db/x", "postgres://[redacted]@db/x"),
        ("postgres://u:ab@cd@db/x", "postgres://[redacted]@db/x"),
        ("https://h/x?sig=a%2Fb&n=1&access_token=c d", "https://h/x?sig=[redacted]&n=1&access_token=[redacted] d"),
        ("https://h/x?X-Amz-Signature=abc", "https://h/x?X-Amz-Signature=[redacted]"),
    ],
)
def test_credentials_in_addresses_are_masked(text, expected):
    assert redaction.redact(text) == redaction.redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@host/x",
        "https://myorganisation@host/x",
        "https://$DEPLOY_TOKEN@host/x?token=$TOKEN",
        "oci://host:5000/chart@sha256:abc",
        "\x1b[31mred\x1b[0m",
    ],
)
def test_text_without_a_credential_is_unchanged(text):
    assert redaction.redact(text) == text


@pytest.mark.parametrize("code", ["\x1b[m", "\x1b[01;31m\x1b[K", "\x1b(B\x1b[m"])
def test_a_colour_code_does_not_hide_a_secret_even_in_a_saved_log(code, tmp_path):
    redaction.protect("value-4711")
    BuildDirectory(tmp_path, under_prow=False).save_artifact(
        "pod.log", f"a val{code}ue-4711 {JWT[:30]}{code}{JWT[30:]}"
    )
    assert (tmp_path / "pod.log").read_text() == "a [redacted] [redacted]"


@pytest.mark.parametrize(
    "content",
    [
        "REGION=europe\nPW=sunshine\nexport OTHER='value 4711' # why\n",
        '[db]\nregion = europe\npassword = sunshine ; why\nother: "value 4711"\n',
        '{"region": "europe", "db": {"password": "sunshine", "others": ["value\\u00204711"]}}',
        "region: europe\ndb: {password: sunshine}\nothers:\n  - value\n    4711\n",
        'region: europe\nurl: postgres://u:sunshine@db\nfile: |\n  {"other": "value 4711"}\n',
    ],
    ids=["env", "ini", "json", "yaml", "nested"],
)
def test_the_values_in_a_secret_that_is_a_file_are_masked_but_not_its_plain_settings(content):
    protect_secret(file=content)
    assert redaction.redact("sunshine, value 4711, europe") == "[redacted], [redacted], europe"


@pytest.mark.parametrize(
    "content", ["a: " + "[" * 100_000, '{"a":' * 100_000, "a: &a [*a, *a]", "key: \ud800\0"], ids=range(4)
)
def test_a_secret_that_cannot_be_parsed_is_still_masked(content):
    protect_secret(file=content)
    assert redaction.redact(content) == redaction.MASK


@pytest.mark.parametrize("stored", ["value-4711", "value-4711\n", "long-4711-" * 20])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_base64_is_masked_with_or_without_a_last_newline(stored, ending):
    redaction.protect(stored)
    printed = base64.encodebytes((stored.strip() + ending).encode()).decode()
    assert set(redaction.redact(printed).split()) == {redaction.MASK}


def test_each_of_many_secrets_is_masked():
    secrets = [f"{number}-value" for number in range(1000)]
    protect_secret(file="\n".join(secrets))
    assert redaction.redact(" ".join(secrets)).split() == [redaction.MASK] * 1000


def test_a_saved_object_has_no_secret_field_however_short():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": '{"stringData": {"pin": "4711"}}'}
    secret = {"kind": "Secret", "metadata": {"annotations": applied}, "data": {"pin": "NDcxMQ=="}}
    saved = save_yaml([secret, {"env": [{"name": "DB_PASSWORD", "value": "4711"}]}])
    assert "pin: '[redacted]'" in saved
    assert "4711" not in saved


def test_plain_words_in_a_secret_leave_a_saved_test_with_the_diagnosis_of_its_run(tmp_path):
    protect_secret(
        user="worker", database="tensorflow", state="Failed", verb="exited", password="sunshine", day="2026-01"
    )
    variables = [{"name": "A", "value": "sunshine"}, {"name": "B", "value": "worker"}]
    pod = records.pod(state=records.exited(1), spec={"containers": [{"name": "tensorflow", "env": variables}]})
    log = "login: worker sunshine\nModuleNotFoundError: No module named 'sunshine_db'\n"
    record = records.record(pod, records.job("Failed"), logs={"worker-0": log})

    for name, text in artifacts.render_files(record):
        BuildDirectory(tmp_path, under_prow=False).save_artifact(name, text)

    live, saved = diagnose_record(record), artifacts.load_record(tmp_path)
    assert diagnose_record(saved) == live
    assert live.headline.startswith("module-missing: worker-0 exited with code 1")
    assert "sunshine" not in live.describe()
    assert saved.pods[0]["metadata"] == pod["metadata"]
    assert [each["value"] for each in saved.pods[0]["spec"]["containers"][0]["env"]] == [redaction.MASK] * 2
    assert saved.logs[0].text.startswith("login: [redacted] [redacted]\n")
    assert "worker-0 is Failed" in (tmp_path / "timeline.txt").read_text()


def test_a_word_that_names_a_job_stays_in_summaries_and_longer_names_but_not_alone_in_a_log():
    protect_secret(database="imagenet")
    redaction.protect_secrets_in({"kind": "TFJob", "metadata": {"name": "imagenet"}})
    assert Failure.of("undetermined", "the job imagenet failed").summary == "the job imagenet failed"
    assert get_last_lines("imagenet-worker-0 opens imagenet.", 1) == ["imagenet-worker-0 opens [redacted]."]


def test_a_secret_that_is_no_plain_word_is_masked_even_in_a_label():
    protect_secret(token="value4711")
    pod = {"metadata": {"labels": {"a": "value4711"}}}
    redaction.protect_secrets_in(pod)
    assert "value4711" not in save_yaml([pod])


def test_the_heading_of_a_zeromq_certificate_is_not_masked():
    redaction.protect('metadata\n    name = "job"\ncurve\n    secret-key = "abcdefghij"\n')

    assert redaction.redact('metadata.name, secret-key = "abcdefghij"') == "metadata.name, [redacted]"


def read_from_a_server(answer):
    response = SimpleNamespace(data=json.dumps(answer))
    Kube(SimpleNamespace(open=lambda *_, **__: response), Deadline(5)).attempt("GET", "/things")


def test_each_version_of_a_listed_object_gives_its_secrets():
    for version in "12":
        listed = {"metadata": {"uid": "u", "resourceVersion": version}, "password": f"Zq8x7Lm{version}Tr"}
        read_from_a_server({"apiVersion": "v1", "kind": "ThingList", "metadata": {}, "items": [listed]})
    assert redaction.redact("Zq8x7Lm1Tr Zq8x7Lm2Tr") == "[redacted] [redacted]"


def test_an_object_that_is_only_called_a_list_gives_its_secrets():
    read_from_a_server({"apiVersion": "v1", "kind": "AccessList", "metadata": {}, "spec": {"password": "Zq8x7Lm3Tr"}})
    assert redaction.redact("Zq8x7Lm3Tr") == "[redacted]"
