"""Make specs of one file, and of the files that it names. It goes on past a problem, to find the others."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from harness.kube import crds
from harness.model import redaction
from harness.model.failures import HarnessError
from harness.model.kinds.registry import DEFAULT_KIND, find_kind
from harness.model.objects import Json, dig, get_group, get_name, is_for_installing, walk
from harness.model.text import shorten
from harness.specs import jobs, problems
from harness.specs.companions import Companion, find_unknown_images
from harness.specs.kinds import descriptions
from harness.specs.lints import job_references, manifests, runtimes, vacuous
from harness.specs.lints.manifests import ManifestFindings
from harness.specs.reading import documents, kustomizations, piped, variables
from harness.specs.reading.documents import Document, make_spec_error
from harness.specs.schema.fields import SpecModel
from harness.specs.schema.includes import Include
from harness.specs.schema.object_schemas import OwnSchemas
from harness.specs.schema.spec import Recipe, Spec, TemplateProblem, TestDocument, VariableTables

# More supporting files than this get one notice for all.
_MOST_LISTED_FILES = 10
_ONLY_KINDS = "it only describes a kind; name it together with a job of that kind, or with --kind"
_Model = TypeVar("_Model", bound=SpecModel)
# This gives the file and line of a place in an object.
_Where = Callable[..., str]


class SpecFile:
    def __init__(
        self,
        path: Path,
        given: Mapping[str, object],
        text: str | None = None,
        beside: Sequence["SpecFile"] = (),
    ) -> None:
        """Read the specs in a file, and give each the objects `beside` it. With `text`, the file need not exist."""
        self.specs: list[Spec] = []
        self.problems: list[str] = []
        self.includes: set[Path] = set()
        self.has_tests = False
        # It has no test, and only objects of the kinds that a job elsewhere may need.
        self.is_supporting = False
        # Its only jobs are Kubernetes' own, so it may be supporting too.
        self.has_plain_jobs = False
        self.describes_kinds = False
        self.beside = tuple(file._path for file in beside)
        self._path: Path = path
        self._given = given
        redaction.protect_secrets_in(dict(given))
        self._namespaces: list[str] = []
        self._lent: list[Companion] = []
        self._filler = variables.Filler()
        self._read: dict[Path, list[Document]] = {}

        with self._collect_problems():
            found = self._read_objects(path, text)
            self.has_tests = any(_is_test(document) or _is_include(document) for document in found)
            subjects = [document for document in found if _is_subject(document, beside_tests=self.has_tests)]
            if not (subjects or self.problems):
                has_any = bool(found or self._namespaces or self.describes_kinds)
                self.is_supporting = has_any and all(map(_is_supporting, found))
                # Kubernetes' own Job is tested if it has no other job to help.
                subjects = [document for document in found if jobs.is_job(document.data)]
                self.has_plain_jobs = bool(subjects)
                if not subjects:
                    lack = _ONLY_KINDS if self.describes_kinds and not found else _describe_lack_of_tests(found, path)
                    raise make_spec_error(f"{_get_shown_path(path)}: {lack}")
            companions = [document for document in found if not any(document is subject for subject in subjects)]
            lent = [companion for file in beside for companion in file._to_lend]
            self._namespaces += [name for file in beside for name in file._namespaces]
            # A pod is refused until its service account is there.
            self._lent = sorted(lent, key=lambda companion: companion.kind == "Pod")
            for document in subjects:
                with self._collect_problems():
                    if _is_include(document):
                        self._add_included_tests(document, companions)
                    elif _is_test(document):
                        self._add_tests(document, companions)
                    else:
                        self._add_plain_job(document, companions)

    @cached_property
    def _to_lend(self) -> list[Companion]:
        return list(map(Companion, self._read[self._path]))

    @contextlib.contextmanager
    def _collect_problems(self) -> Iterator[None]:
        try:
            yield
        except HarnessError as problem:
            self.problems += documents.list_problems(problem)

    def _read_objects(self, path: Path, text: str | None = None) -> list[Document]:
        if path not in self._read:
            found: list[Document] = []
            shown = _get_shown_path(path)
            if kustomizations.is_kustomization(path):
                text = kustomizations.render(path)
            elif not text:
                text = documents.read_text(path, documents.MAX_SPEC_BYTES, shown)
            for document in documents.parse(text, shown, self.problems):
                with self._collect_problems():
                    if descriptions.is_description(document):
                        self.describes_kinds = True
                        descriptions.add(document)
                    else:
                        found += documents.list_objects([document])
            found = [document for document in found if _is_operated(document) or is_for_installing(document.data)]
            self._namespaces += [get_name(document.data) for document in found if document.data["kind"] == "Namespace"]
            self._read[path] = [_expand_aliases(document) for document in found if document.data["kind"] != "Namespace"]
        return self._read[path]

    def _add_plain_job(self, document: Document, companions: list[Document]) -> None:
        job, notices = jobs.make_job(document, Recipe(job=None), replace(document, data={}), self.problems)
        others = self._add_lent_objects(job, companions, notices)
        found = self._check_job(job, document.where, others)
        declared = _validate(TestDocument, replace(document, data={"kind": "Test", "name": get_name(job), "job": job}))
        spec = Spec(declared.name, self._path, job, (), declared, is_plain=True)
        self._add(spec, notices, document, others, [(found, document.where)])

    def _add_included_tests(self, document: Document, companions: list[Document]) -> None:
        include = _validate(Include, document)
        declared: set[str] = set()
        for index, name in enumerate(include.files):
            found = self._read_objects(self._find_file(document, "files", index))
            if not (tests := [each for each in found if _is_test(each) and include.takes(each.data)]):
                lack = f"no Test with the tag {include.tag}" if include.tag else "no Test"
                self.problems.append(f"{document.where('files', index)}: {name} has {lack}")
            own_objects = [each for each in found if not _is_subject(each, beside_tests=True)]
            for test in tests:
                with self._collect_problems():
                    declared.update(_validate(VariableTables, test, partly=True).variables)
                    self._add_tests(replace(test, data=include.adapt(test.data)), [*own_objects, *companions])
        for name in sorted(include.variables.keys() - declared):
            self.problems.append(f"{document.where('variables', name)}: none of these tests has the variable {name}")

    def _add_tests(self, document: Document, companions: list[Document]) -> None:
        tables = _validate(VariableTables, document, partly=True)
        for name in variables.BUILT_IN:
            if any(name in table for table in (tables.variables, *tables.parameters)):
                advice = f"rename yours, for example to my_{name}"
                raise make_spec_error(f"{document.where('variables', name)}: the variable {name} is built in; {advice}")
        values = dict(variables.apply_overrides(tables.variables, self._given))
        rest = {key: value for key, value in document.data.items() if key not in VariableTables.model_fields}
        empty_in_rows = []
        for row in tables.parameters:
            unset = tuple(name for name, value in values.items() if value is None and name not in row)
            row_values = values | dict.fromkeys(unset, "unset") | row
            named = rest | ({"name": variables.make_row_name(rest["name"], row)} if "name" in rest else {})
            test = self._fill_variables(replace(document, data=named), row_values)
            empty_in_rows.append({*vacuous.find_empty_values(test.data)})
            with self._collect_problems():
                self._add_test(test, companions, row_values, {"variables": tables.variables}, unset)
        # A table may use null to leave a field out of some of its rows.
        for at in sorted(set.intersection(*empty_in_rows), key=str):
            advice = "give it a value or remove it, and put a value that starts with # in quotes"
            self.problems.append(f"{document.where(*at)}: {at[-1]} is empty, so it would check nothing; {advice}")

    def _add_test(
        self, test: Document, beside: list[Document], values: Mapping[str, Any], kept: Json, unset: tuple[str, ...]
    ) -> None:
        declared = None
        with self._collect_problems():
            declared = _validate(TestDocument, test).model_copy(update=kept)
        recipe = declared or _validate(Recipe, test, partly=True)
        found = self._resolve_field(test, values, "job")
        candidates = list(filter(_is_operated, found)) or [each for each in found if jobs.is_job(each.data)]
        candidates = [each for each in candidates if find_kind(each.data) is DEFAULT_KIND] or candidates
        in_job_file = [document for document in found if not any(document is each for each in candidates)]
        count = len(candidates)
        if count != 1 and len(found) != 1:
            raise make_spec_error(f"{test.where('job')}: {recipe.job} should hold one training job, and has {count}")
        source = (candidates or found)[0]
        job, notices = jobs.make_job(source, recipe, test, self.problems)

        own = [*(self._fill_variables(each, values) for each in beside), *in_job_file]
        for index in range(len(recipe.manifests)):
            own += self._resolve_field(test, values, "manifests", index)
        others = self._add_lent_objects(job, own, notices, values)
        checked: list[tuple[ManifestFindings, _Where]] = []
        # A value that is still missing stands in the test as a word, which would look like a mistake.
        if recipe.lint and not (unset or dig(test.data, "expect", "refused")):

            def where(*at: str | int) -> str:
                return jobs.locate_field(at, job, source, test)

            checked.append((self._check_job(job, where, others), where))
        if declared:
            self._add(Spec(declared.name, self._path, job, (), declared, unset=unset), notices, test, others, checked)

    def _check_job(self, job: Json, where: _Where, others: list[Companion]) -> ManifestFindings:
        """Refuse the job for a mistake in its own fields. One in a pod or an image fails only its test."""
        found = manifests.check(job, _get_schemas(others), others=[e.document.data for e in others if e.is_runtime])
        later = [each for each in found.mistakes if each.is_in_template or each.image]
        self.problems += [f"{where(*each.at)}: {each.message}" for each in found.mistakes if each not in later]
        return found._replace(mistakes=later)

    def _add_lent_objects(
        self, job: Json, documents: list[Document], notices: list[str], values: Mapping[str, Any] | None = None
    ) -> list[Companion]:
        """Return the test's own objects after those of the files beside it. Of two with one name, its own is kept."""
        own = list(map(Companion, documents))
        taken = {each.identity for each in own}
        lent = []
        for each in self._lent:
            needs_filling = values is not None and each.has_variables
            filled = Companion(self._fill_variables(each.document, values or {})) if needs_filling else each
            is_wanted = not filled.is_runtime or runtimes.is_named_by(filled.document.data, job)
            if is_wanted and filled.identity not in taken:
                lent.append(filled)
        given = [each for each in lent if not each.is_operators_crd]
        names: dict[Path, list[str]] = {}
        for each in given:
            names.setdefault(each.document.path, []).append(" ".join(each.identity))
        if len(names) > _MOST_LISTED_FILES:
            notices.append(f"it is given the objects in {len(names)} files, such as {given[0].document.path}")
        else:
            notices += [f"it is given the objects in {path}: {shorten(', '.join(names[path]), 300)}" for path in names]
        return [*lent, *own]

    def _add(
        self,
        spec: Spec,
        notices: list[str],
        document: Document,
        others: list[Companion],
        checked: list[tuple[ManifestFindings, _Where]],
    ) -> None:
        """Add a spec. `checked` has what was found in its job, and is empty if its objects are not to be checked."""
        unknown_images = list(find_unknown_images(spec.manifests))
        own = _get_schemas(others)
        others = [each for each in others if not each.is_operators_crd]
        spec = replace(spec, companions=tuple(each.manifest for each in others))
        steps = enumerate(spec.declared.steps)
        others += [Companion(document.child("steps", n, "create")) for n, step in steps if step.create]
        if checked:
            checked = [*checked, *((each.check(own, spec.job), each.document.where) for each in others)]
            spec = _add_findings(spec, checked, {each.identity for each in others}, notices)
        unknown_images += [problem for each in others for problem in each.unknown_images]
        self.problems += [f"{document.where('job')}: {problem}" for problem in dict.fromkeys(unknown_images)]
        found = [*job_references.find_problems(spec), *vacuous.find_problems(spec.declared, spec.job)]
        self.problems += [f"{document.where(*at)}: {why}" for at, why in found]
        notices += [
            f"the {' '.join(each.identity)} is not the job under test; the test fails if it does, "
            "and only warns if it has not finished by the end"
            for each in others
            if each.is_job
        ]
        notices += [f"the Namespace {name} is not created, as the test is given one" for name in self._namespaces]
        notices = [f"{spec.name}: {notice}" for notice in notices]
        self.specs.append(replace(spec, notices=tuple(notices), beside=self.beside))

    def _resolve_field(self, test: Document, values: Mapping[str, Any], *field: str | int) -> list[Document]:
        """Return the object in a field, or the objects in the file that the field names."""
        if not isinstance(test.child(*field).data, str):
            return list(documents.list_objects([test.child(*field)]))
        path = self._find_file(test, *field)
        path = kustomizations.find_in(path) or path
        self.includes.add(path.resolve())
        return [self._fill_variables(document, values) for document in self._read_objects(path)]

    def _find_file(self, document: Document, *field: str | int) -> Path:
        """Return the file that a field names. That is relative to this file, even in a test that it includes."""
        path = piped.find_origin(self._path).parent / str(document.child(*field).data)
        if not os.path.exists(path):  # noqa: PTH110 (it does not raise for a name that is too long)
            raise make_spec_error(f"{document.where(*field)}: {shorten(str(path), 200)}: no such file")
        return path

    def _fill_variables(self, document: Document, values: Mapping[str, Any]) -> Document:
        try:
            filled = replace(document, data=self._filler.fill(document.data, values))
        except variables.TooLarge as problem:
            raise make_spec_error(f"{document.where()}: {problem}") from None
        # A variable's value can be a secret by where it lands.
        if filled.data != document.data:
            redaction.protect_secrets_in(filled.data)
        self.problems += [f"{document.where(*at)}: {message}" for at, message in self._filler.unknown]
        self._filler.unknown.clear()
        return filled


def _get_shown_path(path: Path) -> Path:
    if kustomizations.is_kustomization(path):
        return Path(f"<kustomize build {path.parent}>")
    return piped.find_origin(path)


def _is_supporting(document: Document) -> bool:
    """Say whether it is a runtime, or of one of Kubernetes' own kinds. Any other could be meant as a job."""
    if runtimes.is_runtime(document.data):
        return True
    version = document.data.get("apiVersion")
    group = get_group(document.data)
    return isinstance(version, str) and ("." not in group or group.endswith("k8s.io")) and "job" not in document.data


def _describe_lack_of_tests(found: list[Document], path: Path) -> str:
    lack = "it has no training job and no Test"
    if not found:
        if piped.find_origin(path) != path:
            return f"{lack}, nor anything else; the command before the pipe may have failed"
        return f"{lack}, nor anything else"
    kinds = list(dict.fromkeys(document.data["kind"] for document in found))
    advice = "that cannot be tested, but a Test can bring it along under `manifests`"
    unknown = next(filter(None, (jobs.explain_unknown_kind(document.data) for document in found)), None)
    if any(jobs.is_job(node) and "spec" in node for document in found for node in walk(document.data)):
        advice = "to test the training job inside it, put that in a file of its own"
    elif unknown:
        advice = unknown
    elif all(map(_is_supporting, found)):
        advice = "name it together with a job's file, or put both in one folder"
    elif len(kinds) == 1 and (near := problems.find_near(kinds[0], ["Test", *jobs.list_kind_names()], 0.75)):
        advice = f"did you mean {near}?"
    return f"{lack}, only {shorten(', '.join(kinds), 200)}; {advice}"


def _get_schemas(others: list[Companion]) -> OwnSchemas:
    return {key: schema for each in others if each.kind == crds.KIND for key, schema in each.schemas.items()}


def _add_findings(
    spec: Spec, checked: list[tuple[ManifestFindings, _Where]], known: set[tuple[str, str]], notices: list[str]
) -> Spec:
    """Return the spec with its mistakes, and with the objects that its pods need and that are not `known`."""
    mistakes = []
    lacks = {}
    # A test may give a pod an image that cannot be had, on purpose.
    checks_images = "image-pull-failed" not in spec.declared.tolerates
    for found, where in (each for each in checked if any(each[0])):
        kept = (each for each in found.mistakes if checks_images or not each.image)
        mistakes += [TemplateProblem(f"{where(*each.at)}: {each.message}", each.image) for each in kept]
        notices += [f"{where(*at)}: {note}" for at, note in found.notes]
        for at, kind, name in found.needs:
            if (kind, name) not in known:
                known.add((kind, name))
                advice = "put it in the job's file or folder, give a --namespace that has it, or use --fit"
                notices.append(f"nothing in the test creates the {kind} {name}, which {where(*at)} needs; {advice}")
                lacks[f"{spec.name}: {notices[-1]}"] = kind, name
    return replace(spec, template_problems=tuple(dict.fromkeys(mistakes)), lacks=lacks)


def _expand_aliases(document: Document) -> Document:
    """Expand YAML aliases, since a change to an alias would otherwise change its anchor too."""

    def copied(data: Any) -> Any:
        if isinstance(data, dict):
            return {key: copied(value) for key, value in data.items()}
        return [*map(copied, data)] if isinstance(data, list) else data

    return replace(document, data={k: copied(v) for k, v in document.data.items() if not str(k).startswith("x-")})


def _is_test(document: Document) -> bool:
    return bool(document.data["kind"].lower() == "test")


def _is_include(document: Document) -> bool:
    return document.data["kind"] == "Include" and "apiVersion" not in document.data


def _is_subject(document: Document, *, beside_tests: bool) -> bool:
    """Return whether a document makes tests. Beside a Test, only a job of the default kind is one by itself."""
    is_job = _is_operated(document) and (find_kind(document.data) is DEFAULT_KIND or not beside_tests)
    return _is_test(document) or _is_include(document) or is_job


def _is_operated(document: Document) -> bool:
    kind = find_kind(document.data)
    return bool(kind and not kind.is_built_in)


def _validate(model: type[_Model], document: Document, *, partly: bool = False) -> _Model:
    # A field that is left empty is one that is not there.
    data = {key: value for key, value in document.data.items() if value is not None or key not in model.model_fields}
    if partly:
        data = {key: value for key, value in data.items() if key in model.model_fields}
    try:
        return model.model_validate(data)
    except ValidationError as problem:
        found = problems.describe(problem, model, data)
        raise make_spec_error(*(f"{document.where(*location)}: {message}" for location, message in found)) from problem
