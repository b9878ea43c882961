import io
import json
import threading

import pytest
from api_proxy import requests
from api_proxy.faults import FaultTable
from api_proxy.watches import Watch, read_events


def make_watch(resource, send=print):
    return Watch("10.0.0.1", resource, lambda: None, lambda: True, send)


def make_request(method="DELETE", path="/api/v1/namespaces/ns/pods/p", body=b""):
    return requests.parse("10.0.0.1", method, path, body)


@pytest.mark.parametrize(
    ("method", "path", "meaning"),
    [
        ("PUT", "/apis/kubeflow.org/v1/namespaces/ns/tfjobs/j/status", ("update", "ns", "tfjobs/status", "j")),
        ("PATCH", "/api/v1/namespaces/ns/pods/p?fieldManager=x", ("update", "ns", "pods", "p")),
        ("GET", "/api/v1/pods?watch=true&resourceVersion=5", ("watch", "", "pods", "")),
        ("GET", "/version", ("get", "", "", "")),
    ],
)
def test_a_request_is_read_for_its_meaning(method, path, meaning):
    request = make_request(method, path)
    assert (request.verb, request.namespace, request.resource, request.name) == meaning


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (json.dumps({"metadata": {"name": "ps"}}).encode(), "ps"),
        (b"k8s\0\x0a\x02v1\x12\x06\x0a\x04\x0a\x02ps", "ps"),
        (b"k8s\0\x12\xff", ""),
        (b"[", ""),
    ],
)
def test_a_new_objects_name_is_found_in_json_and_in_protobuf(body, name):
    assert make_request("POST", "/api/v1/namespaces/ns/pods", body).name == name


def test_a_fault_is_injected_into_the_nth_matching_write_of_its_own_namespace_once():
    table = FaultTable()
    table.command("arm", "ns", {"kind": "fail", "verb": "delete", "resource": "pods", "nth": 2})
    others = [make_request(path="/api/v1/namespaces/other/pods/p"), make_request(method="PUT")]

    injected = [bool(table.begin(request)) for request in (*others, *[make_request()] * 3)]

    assert injected == [False, False, False, True, False]
    assert table.command("poll", "ns", {})["injected"] == [True]


@pytest.mark.parametrize(
    ("slow_down_events", "resource", "name", "is_slow"),
    [
        (True, "events", "job.18859c2f3b7d04aa", True),
        (False, "events", "job.18859c2f3b7d04aa", False),
        (True, "events", "job.x7k2p", False),
        (True, "pods", "job.18859c2f3b7d04aa", False),
    ],
)
def test_events_are_slowed_only_on_request_and_only_those_that_nothing_waits_for(
    slow_down_events, resource, name, is_slow, monkeypatch
):
    sleeps = []
    monkeypatch.setattr("api_proxy.faults.time.sleep", sleeps.append)
    table = FaultTable()
    table.command("open", "ns", {"slow_down_events": slow_down_events})
    body = json.dumps({"metadata": {"name": name}}).encode()

    table.begin(make_request("POST", f"/api/v1/namespaces/other/{resource}", body))

    assert bool(sleeps) == is_slow


@pytest.mark.parametrize("command", ["release", "lift", "close"])
def test_a_held_watch_waits_until_it_is_let_go(command):
    table = FaultTable()
    table.command("arm", "ns", {"kind": "hold", "resource": "pods"})
    table.wait_while_held(make_watch("services"))
    assert table.command("poll", "ns", {})["injected"] == [False]

    held = threading.Thread(target=table.wait_while_held, args=[make_watch("pods")])
    held.start()
    held.join(0.1)
    assert held.is_alive()

    table.command(command, "ns", {})
    held.join(30)
    assert not held.is_alive()


@pytest.mark.parametrize(
    ("ending", "late"),
    [(("release", {}), [b"held 1", b"held 2"]), (("arm", {"kind": "expire", "resource": "pods"}), [])],
)
def test_a_local_hold_keeps_back_only_its_own_namespaces_events(ending, late):
    table, sent = FaultTable(), []
    table.add_watch(watch := make_watch("pods", sent.append))
    table.command("arm", "held", {"kind": "hold", "resource": "pods", "is_local": True})

    for event in (b"held 1", b"other", b"held 2"):
        table.wait_while_held(watch)
        table.deliver(watch, event)
    assert sent == [b"other"]

    table.command(ending[0], "held", ending[1])
    table.command("close", "held", {})
    assert sent == [b"other", *late]


@pytest.mark.parametrize(
    ("content_type", "events"),
    [
        ("application/json", [b'{"a":"\\n"}\n', b"{}\n"]),
        ("application/vnd.kubernetes.protobuf;stream=watch", [b"\0\0\0\2a\n", b"\0\0\0\1b"]),
    ],
)
def test_a_stream_is_split_into_its_events(content_type, events):
    assert list(read_events(io.BytesIO(b"".join(events)), content_type)) == events


def test_an_expired_watch_cannot_be_resumed_until_its_client_lists_again():
    table, resuming = FaultTable(), make_request("GET", "/api/v1/pods?watch=true&resourceVersion=5")
    table.add_watch(make_watch("pods"))

    assert table.command("arm", "ns", {"kind": "expire", "resource": "pods"})["is_recovering"]
    assert table.is_too_old(resuming)
    table.see_listing(make_request("GET", "/api/v1/pods"))
    assert not table.is_too_old(resuming)


@pytest.mark.parametrize(("busy_factor", "is_idle"), [(4, True), (20, False)])
def test_a_busy_operator_counts_as_idle_after_a_second_only_with_a_low_factor(monkeypatch, busy_factor, is_idle):
    table = FaultTable()
    monkeypatch.setattr("time.monotonic", lambda: 100)
    table.command("open", "ns", {"busy_factor": busy_factor})
    table.end(make_request(), 200, table.begin(make_request()))
    table.begin(make_request(path="/api/v1/namespaces/other/pods/p"))

    monkeypatch.setattr("time.monotonic", lambda: 101)

    assert (table.command("poll", "ns", {})["quiet_seconds"] > 0.15) is is_idle


def test_a_release_does_not_wait_for_the_watch_of_an_operator_that_has_gone():
    table, is_stuck, may_go_on = FaultTable(), threading.Event(), threading.Event()
    # Nobody takes what is sent to a deleted pod, so sending blocks once the buffer is full.
    watch = Watch("10.0.0.1", "pods", lambda: None, lambda: False, lambda _: (is_stuck.set(), may_go_on.wait()))
    table.add_watch(watch)
    threading.Thread(target=table.deliver, args=(watch, b"event"), daemon=True).start()
    is_stuck.wait()

    releasing = threading.Thread(target=table.command, args=("release", "ns", {}), daemon=True)
    releasing.start()
    releasing.join(5)
    is_waiting = releasing.is_alive()
    may_go_on.set()

    assert not is_waiting


def test_of_two_faults_for_one_write_only_the_one_that_is_injected_has_fired():
    table = FaultTable()
    for kind in ("fail", "kill_after"):
        table.command("arm", "ns", {"kind": kind, "verb": "delete", "resource": "pods"})
    assert table.begin(make_request()).kind == "fail"
    assert table.command("poll", "ns", {})["injected"] == [True, False]


def test_a_dry_run_is_no_write_and_meets_no_fault():
    table = FaultTable()
    table.command("arm", "ns", {"kind": "fail", "verb": "create", "resource": "pods"})
    dry, real = (make_request("POST", f"/api/v1/namespaces/ns/pods{query}") for query in ("?dryRun=All", ""))
    assert [(each.is_write, bool(table.begin(each))) for each in (dry, real)] == [(False, False), (True, True)]


@pytest.mark.parametrize("bookmark", [b'{"type":"BOOKMARK","object":{}}', b"\0\0\0\x0a\x0a\x08BOOKMARK"])
def test_a_bookmark_does_not_overtake_a_held_event(bookmark):
    sent = []
    watch = make_watch("pods", sent.append)
    watch.deliver([b"in held", bookmark, b"in other"], lambda: ["held"])
    watch.deliver([], list)
    assert sent == [b"in other", b"in held", bookmark]


@pytest.mark.parametrize(("part", "is_endless"), [("log?follow=true", True), ("exec", True), ("log", False)])
def test_an_answer_with_no_end_is_recognised(part, is_endless):
    assert make_request("GET", f"/api/v1/namespaces/ns/pods/p/{part}").is_endless == is_endless
