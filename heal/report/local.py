"""The reports that the dashboard can show of this machine's runs."""

import re

from heal.loop.home import heal_home
from heal.loop.runs import RunFolder
from heal.report.html import render_html


def local_report(run_id: str) -> str | None:
    if not re.fullmatch(r"[\w-]{1,100}", run_id, re.ASCII):  # It comes from an address, and goes into a path.
        return None
    folder = RunFolder(heal_home() / "runs" / run_id)
    result = folder.load_if_readable()
    return render_html(result, folder.events, with_dag=False) if result else None
