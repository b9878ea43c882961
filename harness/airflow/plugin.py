"""Airflow finds this plugin by its entry point, and gains the pages of the results and a note on each failed run."""

import functools
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from harness.airflow import addresses, notes
from harness.formats import links

_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='COLOUR' "
    "stroke-width='2' stroke-linecap='round' stroke-linejoin='round'%3E"
    "%3Cpath d='M3 7l2 2 4-4M13 7h8M3.5 14.5l5 5m0-5l-5 5M13 17h8'/%3E%3C/svg%3E"
)


class _LazyApp:
    """Every process of Airflow loads its plugins, and only the API server needs what the pages import."""

    @functools.cached_property
    def _app(self) -> Any:
        from harness.airflow import pages

        return pages.app

    async def __call__(self, *arguments: Any) -> None:
        await self._app(*arguments)


def _make_view(name: str, destination: str, route: str, path: str) -> dict[str, Any]:
    return {
        "name": name,
        "destination": destination,
        "url_route": route,
        "href": addresses.get_pages_path() + path,
        "icon": _ICON.replace("COLOUR", "%23475569"),
        "icon_dark_mode": _ICON.replace("COLOUR", "%23cbd5e1"),
        "nav_top_level": destination == "nav",
    }


class ResultsPlugin(AirflowPlugin):
    name = "tfjob-harness"
    fastapi_apps = [{"name": name, "app": _LazyApp(), "url_prefix": links.PAGES}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        _make_view("TFJob tests", "nav", "tfjob-tests", "/"),
        _make_view("Test history", "dag", "tfjob-history", "/jobs/{DAG_ID}/"),
        _make_view("Results", "dag_run", addresses.RESULTS_TAB, "/tabs/{DAG_ID}/{RUN_ID}"),
    ]
    listeners = [notes]  # noqa: RUF012
