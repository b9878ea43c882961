"""Only these two pages run a script. Each is a constant, so no text from a pod or an address can get into it."""

import base64
import hashlib
from typing import NamedTuple


class ScriptedPage(NamedTuple):
    body: str
    script: str

    @property
    def html(self) -> str:
        head = '<meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>Test results</title>'
        return f'<!doctype html><html lang="en">{head}<body>{self.body}<script>{self.script}</script>'

    @property
    def script_source(self) -> str:
        """Return what allows this script, and no other, in a Content-Security-Policy."""
        return f"'sha256-{base64.b64encode(hashlib.sha256(self.script.encode()).digest()).decode()}'"


# A browser sends no server the anchor of an address, so only a script can take it through the login.
LOGIN = ScriptedPage(
    "<p>Log in to Airflow first.</p>",
    """
const root = location.pathname.slice(0, location.pathname.search(/\\/tfjob-harness\\/(jobs\\/|runs\\/|tabs\\/|$)/));
const next = location.pathname + location.search + location.hash;
location.replace(`${location.origin}${root}/api/v2/auth/login?next=${encodeURIComponent(next)}`);
""",
)

# Airflow does not reload a tab when someone marks or clears its run. This frames the run's page, and does.
TAB = ScriptedPage(
    '<iframe title="Results" style="position:fixed;inset:0;width:100%;height:100%;border:0"></iframe>',
    """
const page = location.origin + location.pathname.replace("/tfjob-harness/tabs/", "/tfjob-harness/runs/");
let shown;
async function follow() {
  const answer = await fetch(`${page}?stamp=true`).catch(() => null);
  const stamp = answer?.ok ? await answer.text() : shown ?? "";
  if (stamp !== shown) document.querySelector("iframe").contentWindow.location.replace(page);
  shown = stamp;
  setTimeout(follow, 2000);
}
follow();
""",
)
