"""The source keeps to the rules of CONTRIBUTING.md that ruff cannot check."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def is_empty(node):
    return isinstance(node, ast.Tuple | ast.List) and not node.elts


def is_condition(node):
    if isinstance(node, ast.Compare | ast.BoolOp):
        return True
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    named = node.func if isinstance(node, ast.Call) else node
    name = getattr(named, "id", None) or getattr(named, "attr", "")
    return name in ("bool", "any", "all") or name.lstrip("_").startswith(("is_", "has_", "can_", "may_", "was_"))


def hides_an_if(node):
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        # `n or 1` is a number, so only a sequence times `and` or `or` counts.
        if isinstance(node.right, ast.BoolOp):
            return isinstance(node.left, ast.List | ast.Tuple)
        return is_condition(node.right)
    if isinstance(node, ast.For | ast.comprehension) and isinstance(node.iter, ast.IfExp):
        return is_empty(node.iter.body) or is_empty(node.iter.orelse)
    return False


@pytest.fixture(scope="module")
def nodes():
    found = []
    for folder in ("harness", "dags", "images", "benchmarks"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            found += [(path.relative_to(ROOT), node) for node in ast.walk(ast.parse(path.read_bytes()))]
    return found


@pytest.mark.parametrize(
    ("code", "is_hidden"),
    [
        ("[a] * (not b)", True),
        ("[a] * self.is_alone", True),
        ("for a in b if c else (): pass", True),
        ("[a for a in ([] if c else b)]", True),
        ("[a] * count", False),
        ("for a in b if c else d: pass", False),
    ],
)
def test_a_hidden_if_is_recognised(code, is_hidden):
    assert any(map(hides_an_if, ast.walk(ast.parse(code)))) == is_hidden


def test_no_if_is_hidden_in_a_product_or_a_loop(nodes):
    assert [f"{path}: {ast.unparse(node).splitlines()[0]}" for path, node in nodes if hides_an_if(node)] == []


def test_no_two_classes_share_a_name(nodes):
    places = defaultdict(list)
    for path, node in nodes:
        # Every tool that runs cases has an `Options`, which is found by that name.
        if isinstance(node, ast.ClassDef) and path.parts[0] == "harness" and not path.match("tools/*/options.py"):
            places[node.name.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
