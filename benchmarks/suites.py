"""The whole conformance suite, from start to exit on a new cluster, beside one test at a time."""

from benchmarks.measuring import compare, harness, judge, latest_build, show, write_probe_tests


def main() -> None:
    harness("run", write_probe_tests(1))
    run = "run", "conformance", "--cluster", "embedded"
    (seconds,) = compare({"run conformance": lambda: harness(*run).seconds}).values()
    build = latest_build()
    tests = [case for case in build.cases.values() if case.get("classname") == "tests"]
    print(f"  {len(tests)} tests, {len(build.skipped)} skipped")
    show("baseline: --parallel 1", [harness(*run, "--parallel", 1).seconds])
    judge("conformance", seconds, 120, "s")
