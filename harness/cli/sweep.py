from typing import Annotated

from typer import Exit, Option


def sweep(
    results: Annotated[str | None, Option(metavar="DIR|gs://BUCKET", help="Where the builds are.")] = None,
) -> None:
    """Close builds whose run died, upload what an outage held back, and remove expired clusters."""
    from harness.host import terminal
    from harness.pipeline import settings
    from harness.pipeline.sweep import sweep as sweep_results

    swept = []
    for item in sweep_results(settings.load({"results": results}).results, other_buckets_too=not results):
        swept.append(item)
        terminal.show(
            f"FAIL {item.subject}: {item.failure.describe()}" if item.failure else f"{item.subject}: {item.done}"
        )
    if not swept:
        terminal.show("Nothing to sweep.")
    raise Exit(1 if any(item.failure for item in swept) else 0)
