"""A build as a dashboard would read it, with none of the harness's own code."""

import json
from pathlib import Path
from xml.etree import ElementTree


class Published:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.artifacts = self.folder / "artifacts"

    @classmethod
    def only_in(cls, results="results"):
        (started,) = Path(results).rglob("started.json")
        return cls(started.parent)

    @property
    def started(self):
        return json.loads((self.folder / "started.json").read_bytes())

    @property
    def plan(self):
        return json.loads((self.artifacts / "harness/plan.json").read_bytes())

    @property
    def finished(self):
        return json.loads((self.folder / "finished.json").read_bytes())

    @property
    def cases(self):
        found = [
            case for path in self.artifacts.glob("junit_*.xml") for case in ElementTree.parse(path).iter("testcase")
        ]
        named = {case.get("name"): case for case in found}
        assert len(named) == len(found)
        return named

    @property
    def failures(self):
        return {name: failure for name, case in self.cases.items() if (failure := case.find("failure")) is not None}

    @property
    def causes(self):
        return {name: failure.get("type") for name, failure in self.failures.items()}

    @property
    def skipped(self):
        return {name for name, case in self.cases.items() if case.find("skipped") is not None}

    def all_bytes(self):
        return b"".join(path.read_bytes() for path in self.folder.rglob("*") if path.is_file())

    def assert_green(self):
        assert self.causes == {}
        assert (self.finished["passed"], self.finished["result"]) == (True, "SUCCESS")

    def assert_red(self, case, cause):
        assert self.causes.get(case) == cause, {name: failure.text for name, failure in self.failures.items()}
        assert self.finished["passed"] is False
        assert self.finished["result"] in ("FAILURE", "ABORTED")
        for name, failure in self.failures.items():
            assert failure.get("message").startswith(failure.get("type"))
            assert failure.get("type") != "unfinished", name
            assert failure.text
            assert self.cases[name].find("skipped") is None
