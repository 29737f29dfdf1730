"""Finding the base in clones of any depth."""

import pytest

from heal.ci.checkout import Checkout
from heal.ci.git import Git
from heal.ci.pipeline import Pipeline
from heal.errors import HealError
from support import changes
from support.forges import git


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    return changes.author(tmp_path_factory.mktemp("checkout") / "author", "python", changes.SHOP, {"a.py": ""}).root


def base_in_clone(author, folder, depth, named=None, **job):
    git(folder, "clone", "-q", "--single-branch", "--branch=feature", *depth, author.as_uri(), ".")
    pipeline = Pipeline(**job)
    return Checkout.open(Git.in_checkout(folder, pipeline), pipeline).base(named)


@pytest.mark.parametrize("depth", [["--depth=1"], []])
@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"named": "origin/main"}, "feature~2"),
        ({"named": "HEAD~2"}, "feature~2"),
        ({}, "feature~1"),
        ({"branch": "feature", "default_branch": "main"}, "feature~2"),
        ({"branch": "feature", "default_branch": "feature", "before": "1" * 40}, "feature~1"),
    ],
)
def test_the_base_is_where_the_change_began(author, tmp_path, depth, asked, expected):
    assert base_in_clone(author, tmp_path, depth, **asked) == git(author, "rev-parse", expected)
    assert depth or git(tmp_path, "rev-parse", "--is-shallow-repository") == "false"


def test_a_push_of_several_commits_is_one_change(author, tmp_path):
    before = git(author, "rev-parse", "feature~2")
    assert base_in_clone(author, tmp_path, ["--depth=1"], branch="main", default_branch="main", before=before) == before


def test_a_base_that_does_not_exist_is_an_error_that_says_what_to_do(author, tmp_path):
    with pytest.raises(HealError, match=r"lacks nowhere.*--base"):
        base_in_clone(author, tmp_path, ["--depth=1"], "nowhere")
