"""Time the conformance and races suites, each from start to exit on a new cluster."""

from benchmarks.measuring import compare, harness, judge, latest_build, write_probe_tests


def main() -> None:
    harness("run", write_probe_tests(1))
    print("  baseline: Kubeflow's old suite of 18 tests is reported to have taken about an hour. It is not run here")
    run = "run", "conformance", "--cluster", "embedded"
    (seconds,) = compare({"run conformance": lambda: harness(*run).seconds}).values()
    build = latest_build()
    tests = [case for case in build.cases.values() if case.get("classname") == "tests"]
    print(f"  {len(tests)} tests, {len(build.skipped)} skipped")
    judge("conformance", seconds, 45, "s")
    (seconds,) = compare({"run races": lambda: harness("run", "races", "--cluster", "embedded").seconds}).values()
    judge("races", seconds, 120, "s")
