"""`heal ci` from a failing commit to each of its endings."""

import json
from pathlib import Path

import pytest

from support import changes
from support.forges import READ_TOKEN
from support.github_host import GitHubHost
from support.gitlab_host import GitLabHost
from support.projects import edit

DEARER_SHIPPING = {"prices.py": changes.PRICES.replace("else 5", "else 7  # The carrier costs more now.")}
DISCOUNT = {"prices.py": changes.WITH_DISCOUNT}


@pytest.fixture
def author(tmp_path, plain_python):
    return lambda change, base=(): changes.author(tmp_path / "author", plain_python, changes.SHOP | dict(base), change)


def test_a_file_that_no_longer_imports_gets_a_merge_request_that_names_the_partial_undo(author, tmp_path, plain_python):
    base = {"test_prices.py": changes.TESTS + "\n\n    def test_old():\n        assert total([]) == 0\n"}
    change = {"prices.py": changes.PRICES.replace("def total(", "def sum_up(")}
    change["prices.py"] = f"    FEE = 5\n\n{change['prices.py']}"
    with GitLabHost(tmp_path / "host", author(change, base).root) as host:
        job = changes.job(tmp_path / "job", plain_python, host)
        fix = edit("prices.py", "def sum_up(items):", "def total(items):")
        answer = job.run([fix], "--deliver", "pr", command="ci", **host.variables())
    assert (answer["status"], answer.code) == ("healed", 1), answer.stderr
    assert answer["base"] == host.git("merge-base", "main", "feature")
    assert (answer["triage"]["broken"], answer["triage"]["already_broken"]) == (
        ["test_prices.py"],
        ["test_prices.py::test_old"],
    )
    assert answer["undone"] == answer["breaking"] and "FEE" not in answer["breaking"][0]["diff"]
    request = host.requests[1]
    assert (request.target, request.draft) == ("feature", True) and "undoes part of the change" in request.body
    findings = json.loads(Path(answer["artifacts"], "code-quality.json").read_text())
    assert [finding["location"]["path"] for finding in findings] == ["prices.py", "test_prices.py", "test_prices.py"]


def test_a_pushed_fix_for_a_new_test_turns_the_job_green(author, tmp_path, plain_python):
    new_test = "from prices import total\n\ndef test_half():\n    assert total([(40, 1)], 50) == 25\n"
    new_test += "\ndef test_quarter():\n    assert total([(40, 1)], 25) == 35\n"
    with GitHubHost(tmp_path / "host", author(DISCOUNT | {"new/test_discount.py": new_test}).root) as host:
        job = changes.job(tmp_path / "job", plain_python, host)
        answer = job.run([changes.DISCOUNT_FIX], "--deliver", "push", command="ci", **host.variables(event="push"))
    assert (answer["status"], answer.code) == ("healed", 0), answer.stderr
    assert answer["fixed"] == answer["triage"]["broken"] == ["new/test_discount.py::test_quarter", changes.BROKEN_TEST]
    assert "100 - percent_off" in host.git("show", "feature:prices.py")
    assert answer["delivery"]["pushed"] in host.comments[0].body


def test_a_patch_that_only_undoes_the_change_degrades_the_run_in_any_ci(author, tmp_path):
    undo = edit(
        "prices.py",
        "    return 0 if amount >= 50 else 7  # The carrier costs more now.",
        "    return 5 if amount < 50 else 0",
    )
    answer = author(DEARER_SHIPPING).run([undo], "--base", "main", "--artifacts", tmp_path / "out", command="ci")
    assert (answer["status"], answer.code, answer["patch"], answer["fixed"]) == ("degraded", 1, None, [])
    assert "disagree" in answer["reason"] and "--allow-test-edits" in answer["reason"]
    assert "--allow-test-edits" in (tmp_path / "out/summary.md").read_text()
    assert not (tmp_path / "out/patch.diff").exists()


@pytest.mark.slow
def test_an_outdated_test_is_updated_once_that_is_allowed(author):
    update = edit("test_prices.py", "    assert total([(10, 2)]) == 25", "    assert total([(10, 2)]) == 27")
    answer = author(DEARER_SHIPPING).run([update], "--base", "main", command="ci", HEAL_ALLOW_TEST_EDITS="true")
    assert (answer["status"], answer["undone"]) == ("healed", []), answer.stderr
    assert "It edits tests" in Path(answer["artifacts"], "summary.md").read_text()


@pytest.mark.slow
def test_without_a_fix_the_comment_has_the_cause_and_a_refused_token_loses_nothing(author, tmp_path, plain_python):
    wrong = changes.DISCOUNT_FIX.replace("(100 - percent_off)", "(1 - percent_off)")
    with GitHubHost(tmp_path / "host", author(DISCOUNT).root) as host:
        job = changes.job(tmp_path / "job", plain_python, host)
        options = ("--deliver", "pr", "--max-iterations", "1")
        answer = job.run([wrong], *options, command="ci", **host.variables(READ_TOKEN))
        assert (answer["status"], answer.code) == ("degraded", 2) and "403" in answer["delivery"]["problems"][0]
        assert job.heal("publish", answer["artifacts"], **host.variables()).code == 0
    (comment,) = host.comments
    assert "no verified fix for 1 test" in comment.body and "* percent_off / 100" in comment.body
    assert (len(host.requests), len(host.branches)) == (1, 2)


def test_flaky_and_already_broken_tests_are_not_the_models(author):
    answer = author({"notes.txt": "Harmless.\n"}, changes.FLAKY | changes.ALREADY_BROKEN).run([], command="ci")
    assert (answer["status"], answer.code, answer.prompts, answer["unverified"]) == ("degraded", 1, [], [])
    assert "broke no test: 1 test already failed at the base" in answer["reason"]
    assert answer["triage"]["flaky"] == ["test_luck.py::test_luck"]


@pytest.mark.parametrize(("message", "why"), [("Fix\n\nHeal-Fixes: 0123", "heal's own"), ("More", "no provider's key")])
def test_heals_own_commit_and_a_job_without_a_key_get_the_cause_but_no_model(author, message, why):
    project = author(DISCOUNT)
    project.git("commit", "--allow-empty", "-qm", message)
    answer = project.heal("ci", "--json", "--base", "main", OPENAI_API_KEY="")
    assert (answer["status"], len(answer["breaking"])) == ("degraded", 1) and why in answer["reason"]


def test_a_forks_code_is_never_run_beside_the_secrets(author, tmp_path):
    project = author(DISCOUNT)
    with GitHubHost(tmp_path / "host", project.root) as host:
        host.requests[0].fork = "other/shop"
        answer = project.heal("ci", "--json", **host.variables(event="pull_request_target"))
    assert (answer.code, answer["sandbox"]) == (2, None) and "on pull_request" in answer["reason"]
