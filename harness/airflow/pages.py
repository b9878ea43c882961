"""These routes serve the results from Airflow's API server. Airflow guards none of a plugin's routes, so this does."""

import hashlib
import logging
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import get_user
from airflow.models.dag import DagModel
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from harness.airflow import addresses, database, run_reader, run_tab
from harness.formats import links, prow
from harness.host.terminal import log_and_ignore
from harness.model.failures import HarnessError, explain
from harness.pipeline.builds import progress
from harness.reports.html import scripted, served
from harness.tools.compare import comparison_page

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-store", "Referrer-Policy": "same-origin"}
_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
# A page keeps its origin so that its links carry the login, which is safe only because it may run no script.
_PAGE_HEADERS = _HEADERS | {
    "Content-Security-Policy": f"{_POLICY}; style-src 'unsafe-inline'; sandbox allow-same-origin allow-downloads"
}
_FILE_HEADERS = _HEADERS | {"Content-Security-Policy": f"{_POLICY}; sandbox allow-downloads"}
_SNIFFED_BYTES = 8192
_REFRESH_SECONDS = 3

# The login is required of the whole app, so that no route can forget it.
app = FastAPI(dependencies=[Depends(get_user)], openapi_url=None)
_pages = served.Pages(addresses.get_pages_path())
_User = Annotated[Any, Depends(get_user)]


class _Refusal(Exception):
    def __init__(self, status: int, title: str, text: str) -> None:
        self.status, self.title, self.text = status, title, text


def _may_read(user: Any, dag: str, entity: DagAccessEntity | None = None) -> bool:
    details = DagDetails(id=dag, team_name=DagModel.get_team_name(dag))
    return get_auth_manager().is_authorized_dag(method="GET", user=user, details=details, access_entity=entity)


def _find_job(user: Any, dag: str, *also: DagAccessEntity) -> served.ServedJob:
    """Return the job of a DAG that the user may read. Every route that names a DAG starts here."""
    if not all(_may_read(user, dag, entity) for entity in (None, *also)):
        what = "this DAG and its tasks' logs" if also else "this DAG"
        raise _Refusal(403, "You may not see this", f"Ask Airflow's administrator for the right to read {what}.")
    with create_session() as session:
        if not (location := database.find_location(session, dag)):
            raise _Refusal(404, "No test results", "This DAG is not a job of tfjob-harness.")
    return served.ServedJob(dag, *location)


@app.get("/")
def show_index(user: _User) -> Response:
    with create_session() as session:
        locations = {dag: database.find_location(session, dag) for dag in database.list_dags(session)}
    jobs = [
        served.ServedJob(dag, *location) for dag, location in locations.items() if location and _may_read(user, dag)
    ]
    return _send_page(_pages.render_index(jobs))


@app.get("/jobs/{dag}/")
def show_job(user: _User, dag: str, name: str | None = None, wide: bool = False) -> Response:
    job = _find_job(user, dag)
    if not (page := _pages.render_job(job, name, is_wide=wide)):
        text = f"Airflow's API server finds no build of {name or job.name} in {job.results}."
        raise _Refusal(404, "No builds yet", text)
    return _send_page(page)


@app.get("/jobs/{dag}/{path:path}")
def show_file(user: _User, dag: str, path: str, compare: str | None = None) -> Response:
    # A build holds logs, which Airflow has a right of its own for.
    job = _find_job(user, dag, DagAccessEntity.TASK_LOGS)
    found = job.find_build(path)
    if compare and found:
        return _show_comparison(job, found["build"], compare)
    run = _find_run(job, found["build"]) if found and found["inside"] == prow.PAGE_IN_BUILD else None
    if not (content := _pages.read(job, path, run.remarks if run and not run.is_live else ())):
        text = f"Airflow's API server does not find it among the builds of {job.name}."
        raise _Refusal(404, "No such build or file", text)
    if content.open_build and run:
        # Only Airflow knows whether it is alive.
        return RedirectResponse(_pages.root + links.make_run_path(dag, run.id), headers=_HEADERS)
    if content.is_page:
        return _send_page(content.data, is_changing=bool(content.open_build))
    if b"\0" not in content.data[:_SNIFFED_BYTES]:
        return Response(content.data, media_type="text/plain; charset=utf-8", headers=_FILE_HEADERS)
    saving = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(PurePosixPath(path).name, safe='')}"}
    return Response(content.data, media_type="application/octet-stream", headers=_FILE_HEADERS | saving)


def _show_comparison(job: served.ServedJob, build: str, wanted: str) -> Response:
    if not (baseline := served.find_baseline(job, build, wanted)):
        earlier = {"previous": "earlier build", "passed": "earlier build that passed"}
        missing = earlier.get(wanted, f"other build with the id {wanted}")
        raise _Refusal(404, "Nothing to compare it with", f"The history of {job.name} has no {missing}.")
    link, history = partial(_pages.link_to_build, job), _pages.make_trail(job, build).history
    try:
        return _send_page(comparison_page.render_stored(job.store, [baseline, build], link, history))
    except HarnessError as problem:
        if problem.failure.cause != "bad-usage":
            raise
        raise _Refusal(409, "These builds cannot be compared", problem.failure.summary) from None


@app.get("/tabs/{dag}/{run:path}")
def show_tab() -> Response:
    return _send_scripted(scripted.TAB)


@app.get("/runs/{dag}/{run:path}")
def show_run(user: _User, dag: str, run: str, stamp: bool = False) -> Response:
    """Show a run. With `stamp`, answer only with a text that changes whenever Airflow's state of the run does."""
    job = _find_job(user, dag, DagAccessEntity.TASK_LOGS)
    if not (found := run_reader.read_run(dag, run)):
        raise _Refusal(404, "No such run", f"Airflow has no run {run} of {dag}. Someone may have deleted it.")
    if stamp:
        # The page of a live run refreshes itself.
        state = found.state if found.is_live else hashlib.sha256(repr(found).encode()).hexdigest()
        return PlainTextResponse(state, headers=_FILE_HEADERS)
    try:
        build = run_tab.find_build(job, found)
    except run_tab.PublishedElsewhere:
        text = f"Its build is at {found.address}. Airflow serves only the builds of {job.name} in {job.results}."
        raise _Refusal(404, "This run published elsewhere", text) from None
    if build and run_tab.is_told_by(found, build):
        return RedirectResponse(_pages.link_to_build(job, build.path), headers=_HEADERS)
    page = run_tab.render(_pages, job, found, build)
    return _send_page(page, is_changing=run_tab.is_changing(found, build))


def _find_run(job: served.ServedJob, path: str) -> run_tab.AirflowRun | None:
    """Return the run that a build stands for, unless that has had a new build since."""
    with log_and_ignore((HarnessError, run_tab.PublishedElsewhere), f"find the run of {path}"):
        plan = progress.read_plan(job.store, path)
        run = run_reader.read_run(job.dag, plan.facts.get(prow.RUN_KEY, "")) if plan else None
        if run and (build := run_tab.find_build(job, run)) and build.path == path:
            return run
    return None


def _send_page(page: bytes, status: int = 200, *, is_changing: bool = False) -> Response:
    # A sandbox forbids a page to refresh itself with a tag, but not with this header.
    return HTMLResponse(page, status, _PAGE_HEADERS | ({"Refresh": str(_REFRESH_SECONDS)} if is_changing else {}))


def _send_scripted(page: scripted.ScriptedPage, status: int = 200) -> Response:
    allowed = f"script-src {page.script_source}; style-src 'unsafe-inline'; connect-src 'self'; frame-src 'self'"
    return HTMLResponse(page.html, status, _HEADERS | {"Content-Security-Policy": f"{_POLICY}; {allowed}"})


@app.exception_handler(HTTPException)
def _ask_for_login(request: Request, refusal: HTTPException) -> Response:
    """Send a browser to the login form. Only Airflow's check of the login raises this."""
    if "text/html" not in request.headers.get("Accept", ""):
        return PlainTextResponse("Log in to Airflow first.\n", refusal.status_code, _FILE_HEADERS)
    return _send_scripted(scripted.LOGIN, refusal.status_code)


@app.exception_handler(_Refusal)
def _show_refusal(_: Request, refusal: _Refusal) -> Response:
    return _send_page(_pages.render_notice(refusal.title, refusal.text), refusal.status)


@app.exception_handler(HarnessError)
@app.exception_handler(OSError)
def _show_failure(_: Request, problem: Exception) -> Response:
    logging.getLogger(__name__).warning("The results cannot be read: %s", problem)
    text = "Airflow's API server must be able to read the results, with its own user and credentials."
    return _send_page(_pages.render_notice("The results cannot be read", text, explain(problem)), 502)
