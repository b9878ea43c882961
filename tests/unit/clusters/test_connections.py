from harness.clusters.embedded.inside.connections import parse

PODS = "a is 10.1.0.2\nb is 10.1.0.3\n"


def test_only_a_connection_from_another_pod_to_the_program_itself_counts():
    assert parse(PODS + "a accepted 10.1.0.3\n") == {"a": ("b",), "b": ()}
    assert parse(PODS + "a launched 10.1.0.3\na accepted 10.1.0.2\nb accepted 10.1.0.1\n") == {"a": (), "b": ()}


def test_a_pod_whose_connections_may_have_been_missed_is_unknown():
    assert parse(PODS + "a missed some\nb missed some\nb accepted 10.1.0.2\n") == {"b": ("a",)}
