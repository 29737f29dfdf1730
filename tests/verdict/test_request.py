import pytest

from heal.verdict.request import asks_only_for_tests
from support.trees import tree_in_memory

TREE = tree_in_memory({"area.py": "def area(width, height): ..."})


@pytest.mark.parametrize(
    "words",
    [
        "also add a test",
        "Thanks! Please add tests for zero and negative widths.",
        "cover area() with a zero width, and write a test for floats",
        "再添加一个测试",
    ],
)
def test_a_request_for_tests_alone(words):
    assert asks_only_for_tests(words, TREE)


@pytest.mark.parametrize(
    "words",
    [
        "add a perimeter",
        "Add a perimeter and a test",
        "add a test and a perimeter",
        "add a perimeter with tests",
        "Could you reject negative widths? Test it too.",
        "test perimeter()",
        "实现周长并添加测试",
    ],
)
def test_a_request_that_tests_alone_do_not_meet(words):
    assert not asks_only_for_tests(words, TREE)
