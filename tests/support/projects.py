"""Small projects on disk, and the real `heal` command run on them against a scripted model."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support.scripted_model import ScriptedModel

AREA = {
    "area.py": "def area(width, height):\n    return width + height\n",
    "test_area.py": """
        from area import area

        def test_rectangle():
            assert area(3, 4) == 12

        def test_square():
            assert area(2, 2) == 4
    """,
}


def edit(path, old, new):
    return f"{path}\n<<<<<<< SEARCH\n{old + chr(10) if old else ''}=======\n{new}\n>>>>>>> REPLACE\n"


def area_returns(expression):
    return edit("area.py", "    return width + height", f"    return {expression}")


AREA_FIX = area_returns("width * height")


@dataclass
class Answer:
    code: int
    stdout: str
    stderr: str
    prompts: list

    def __getitem__(self, key):
        return json.loads(self.stdout)[key]

    @property
    def report(self):
        return Path(self["report"]).read_text()

    @property
    def events(self):
        return [json.loads(line) for line in Path(self["events"]).read_text().splitlines()]


class Project:
    """A git repository in `scratch`, with a HEAL_HOME and a configuration folder of its own."""

    def __init__(self, scratch, python):
        self.scratch, self.root, self.home = scratch, scratch / "project", scratch / "home"
        self.root.mkdir()
        self.git("init", "-q")
        inherited = ("PATH", "HOME", "DOCKER_HOST", "HEAL_SANDBOX")
        self.variables = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "HEAL_HOME": str(self.home),
            "HEAL_PYTHON": str(python),
            "XDG_CONFIG_HOME": str(scratch / "config"),
            "OPENAI_API_KEY": "scripted",
        }

    @property
    def settings(self):
        """For a run in this process. bubblewrap starts sooner, and the command's own tests go through Docker."""
        sandbox = self.variables.get("HEAL_SANDBOX", "bubblewrap" if shutil.which("bwrap") else "auto")
        return {"repo": self.root, "python": self.variables["HEAL_PYTHON"], "sandbox": sandbox}

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout

    def write(self, files, commit=True):
        for path, content in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            exact = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
            (self.root / path).write_bytes(exact)
        if commit:
            self.git("add", "-A")
            self.git("commit", "-qm", "Change", "--allow-empty")
        return self

    def read(self, path):
        return (self.root / path).read_text()

    @property
    def changes(self):
        """Everything that differs from the last commit, ignored litter too."""
        return self.git("status", "--porcelain", "--ignored").splitlines()

    def start(self, *arguments, cwd=".", **variables):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "heal", *map(str, arguments)],
            cwd=self.root / cwd,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def heal(self, *arguments, **variables):
        with self.start(*arguments, **variables) as process:
            stdout, stderr = process.communicate(timeout=240)
        return Answer(process.returncode, stdout, stderr, [])

    def run(self, replies, *arguments, command="run", **variables):
        with ScriptedModel(replies or ["I have no fix."]) as model:
            options = ["--json", "--model", "openai/scripted", "--api-base", model.url]
            answer = self.heal(command, *options, *arguments, **variables)
        answer.prompts = model.prompts
        return answer
