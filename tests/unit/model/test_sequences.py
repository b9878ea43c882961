"""Two sequences part where something else happened, and not where only a name, an id or a time differs."""

import pytest

from harness.model.sequences import Divergence, SequenceEntry, find_divergence, mask_particulars


def entries(text):
    return [SequenceEntry(word[0], word[1:]) for word in text.split()]


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("a1 b1", "a1 b1", None),
        ("a1 b1 a2 b2", "b1 a1 a3 b2", (2, {2}, {2})),
        ("a1 a2", "a1", (1, {1}, set())),
        ("", "a1", (0, set(), {0})),
        ("a1 a2 b1", "a1 b1 a2", (1, set(), set())),
    ],
)
def test_order_among_subjects_counts_only_if_nothing_else_differs(left, right, expected):
    assert find_divergence(entries(left), entries(right)) == (expected and Divergence(*expected))


def test_names_ids_and_times_are_masked_and_facts_are_not():
    one = "job-a-x7k2p at 10.0.0.4:2222 (0b9c1f52-77aa-4c1e-9d3e-5f0a6b7c8d9e) took 1.5 s at 2026-01-01T00:00:00Z"
    two = "job-b-zzq9w at 10.1.3.9:2223 (11111111-2222-4333-8444-555555555555) took 30 s at 2027-03-04T05:06:07Z"
    assert mask_particulars(one, ["job-a"]) == mask_particulars(two, ["job-b"])
    kept = "worker-1 exit 137: resnet50.ckpt: HTTP 404, loss 0.123456789012"
    assert mask_particulars(kept) == kept
