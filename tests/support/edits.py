"""Replies that edit, and a project in memory to apply them to."""

import pytest

from heal.agent.edits.reply import EditError, edited_files


def block(search, replace, name="a.py"):
    lines = [name, "<<<<<<< SEARCH", *filter(None, [search]), "=======", *filter(None, [replace]), ">>>>>>> REPLACE"]
    return "\n".join(lines) + "\n"


def edit(reply, files):
    return edited_files(reply, files.get, _restore, _resolve)


def problem(reply, files):
    with pytest.raises(EditError) as caught:
        edit(reply, files)
    return caught.value.problem


def _restore(text, _file_text):
    if "[unknown]" in text:
        raise ValueError("it is not in this file")
    return text.replace("[secret]", "hunter2")


def _resolve(name):
    if name.startswith(("../", "/")):
        raise ValueError("it is outside the project")
    return name
