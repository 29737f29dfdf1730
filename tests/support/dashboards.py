"""The real `heal dashboard`, on a free port, and ways to read its pages."""

import contextlib
import os
import select
import subprocess
import sys

MARKUP = '"></title></pre><i id="logged">x</i>'


@contextlib.contextmanager
def running_dashboard(home, *arguments, **variables):
    """Yields its address, without the last slash."""
    command = [sys.executable, "-P", "-m", "heal", "dashboard", "--port", "0", *arguments]
    own = {"PATH": os.environ["PATH"], "HEAL_HOME": str(home), "XDG_CONFIG_HOME": str(home / "config")}
    with subprocess.Popen(command, env=own | variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert select.select([server.stdout], [], [], 60)[0], "the dashboard did not start"
            yield server.stdout.readline().split()[-1].removesuffix("/")
        finally:
            server.terminate()
            server.wait(30)


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def cells(page, heading):
    row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=heading, exact=True)).first
    row.wait_for()
    return [" ".join(text.split()) for text in row.get_by_role("cell").all_inner_texts()]
