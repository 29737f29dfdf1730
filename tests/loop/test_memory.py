from support.projects import AREA, AREA_FIX, area_returns, edit
from support.repairs import repaired

TOKEN = "ghp_" + "Fake00" * 6
WITH_SECRET = AREA | {"area.py": f'TOKEN = "{TOKEN}"\n{AREA["area.py"]}'}


def test_a_verified_fix_is_recalled_in_another_worktree_at_no_model_call(project):
    reply = f"Remember: areas are in square metres.\n{AREA_FIX}"
    first = repaired(project.write(WITH_SECRET), [reply], no_apply=True)
    assert first.result.status == "healed" and len(first.prompts) == 1
    assert not any(TOKEN in path.read_text() for path in project.home.glob("memory/**/*.*"))

    other = project.scratch / "other"
    project.git("worktree", "add", "-q", "-b", "other", str(other))
    (other / "area.py").write_text("import math\n\n" + (other / "area.py").read_text())
    again = repaired(project, [], repo=other)
    assert (again.result.status, again.strategies, again.prompts) == ("healed", ["memory"], [])
    assert TOKEN in (other / "area.py").read_text() and "width * height" in (other / "area.py").read_text()

    without = repaired(project, [], no_memory=True, max_calls=1)
    assert without.result.status == "degraded" and "square metres" not in without.prompts[0]

    project.write({"test_more.py": "from area import area\n\ndef test_negative():\n    assert area(-1, 1) == 0\n"})
    stale = repaired(project, [area_returns("max(width * height, 0)")], max_iterations=1)
    assert (stale.result.status, stale.strategies) == ("healed", ["direct"])
    assert "square metres" in stale.prompts[0] and "Passed before, and broke" in stale.prompts[0]


def test_a_persons_fix_is_learnt_once_it_works_and_then_recalled(project):
    project.write(AREA).write(WITH_SECRET, commit=False)
    degraded = repaired(project, [], max_calls=1)
    assert not any(TOKEN in path.read_text() for path in degraded.run.path.iterdir())

    project.write({"area.py": project.read("area.py").replace("+", "-")}, commit=False)
    early = project.heal("learn", degraded.run.id)
    assert early.code == 2 and "still fails" in early.stderr

    project.write({"area.py": project.read("area.py").replace("-", "*")})
    assert project.heal("learn", degraded.run.id, "Areas multiply.").code == 0
    assert "- Areas multiply." in project.heal("memory").stdout

    assert repaired(project.write(WITH_SECRET), [], no_apply=True).strategies == ["memory"]

    project.write({"area.py": "def area(w, h):\n    return w - h\n"})
    similar = repaired(project, [edit("area.py", "    return w - h", "    return w * h")])
    assert "+    return width * height" in similar.prompts[0]
