from support.projects import AREA, AREA_FIX


def test_a_saved_patch_can_be_listed_shown_applied_and_undone(project):
    healed = project.write(AREA).run([AREA_FIX], "--no-apply")
    assert (healed["status"], project.changes) == ("healed", [])
    assert healed["run_id"] in project.heal("runs").stdout
    assert project.heal("show").stdout == healed.report
    assert "not applied" in project.heal("undo").stderr

    project.write({"area.py": "# changed since\n" + AREA["area.py"]}, commit=False)
    assert "has changed since" in project.heal("apply").stderr
    project.git("checkout", "area.py")

    assert project.heal("apply", healed["run_id"][-6:]).code == 0
    assert "width * height" in project.read("area.py")
    assert "already applied" in project.heal("apply").stderr
    assert project.heal("undo").code == 0
    assert project.changes == []


def test_prune_removes_old_runs_only(project):
    runs = [project.heal("run", "--json", "--python", "none")["run_id"] for _ in range(2)]
    (project.home / "runs" / runs[0]).rename(project.home / "runs/20200101-000000-aaaaaa")
    assert "Removed 1 run" in project.heal("prune").stdout
    assert [path.name for path in (project.home / "runs").iterdir()] == [runs[1]]


def test_a_damaged_or_newer_run_is_named_and_hides_no_other(project):
    runs = [project.heal("run", "--json", "--python", "none")["run_id"] for _ in range(3)]
    (project.home / "runs" / runs[0] / "run.json").write_text("{")
    (project.home / "runs" / runs[1] / "run.json").write_text('{"format_version": 99}')
    assert [run["run_id"] for run in project.heal("runs", "--json")["runs"]] == [runs[2]]
    assert "damaged" in project.heal("show", "--json", runs[0])["reason"]
    assert "newer heal" in project.heal("show", "--json", runs[1])["reason"]
