"""What a small model is asked, and what is made of its replies."""

import ast
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heal.agent.rewrite import RewriteTask, request, rewritten

HEAD = '''@cached(key=lambda self: {"a": 1})
def area(
    self, unit: str = "m:",
) -> float:
    """The area in m², or other units."""'''
BODY = "\n    return self.width + self.height\n"
FIXED = "\n    return self.width * self.height\n"
TASK = RewriteTask(HEAD + BODY, "def test_area():\n    assert Box(2, 3).area() == 6\n", "assert 5 == 6", "import re")


def continued(text, task=TASK):
    return rewritten(task, request(task, 0).prefill + text)


def said(asked):
    return "\n".join(message.text for message in asked.messages) + asked.prefill


def test_the_first_ask_is_greedy_and_begins_the_reply_up_to_the_docstring():
    first = request(TASK, 0)

    assert first.temperature == 0
    assert first.prefill == f"```python\nimport re\n\n{HEAD}"


def test_some_asks_show_the_faulty_body_with_the_failure_and_others_hide_it():
    asks = [said(request(TASK, sample)) for sample in range(5)]

    assert any(BODY in ask and TASK.failure in ask for ask in asks)
    assert any(BODY.strip() not in ask for ask in asks)


def test_the_body_is_hidden_at_first_only_if_the_docstring_says_enough():
    terse = replace(TASK, function=TASK.function.replace("The area in m², or other units.", "Area."))
    full = replace(TASK, function=TASK.function.replace("The area", "The width times the height, which is the area"))

    assert BODY in said(request(terse, 0))
    assert BODY not in said(request(full, 0))


def test_no_greedy_ask_is_made_twice():
    asks = [request(TASK, sample) for sample in range(30)]
    greedy = [said(ask) for ask in asks if ask.temperature == 0]

    assert len(greedy) == len(set(greedy))
    assert len({ask.seed for ask in asks}) == len(asks)


def test_huge_tests_failures_and_modules_do_not_swell_the_ask():
    huge = replace(TASK, test="assert f(1)\n" * 9999, failure="x" * 99999, context="import re\n" * 9999)

    assert all(len(said(request(huge, sample))) < 3000 for sample in range(10))


@pytest.mark.parametrize(
    "ending", ["", "``", "```", "```\nThat fixes it.", "\n#", "\n# Usage\nprint(area())\n", "\ndef test_it(:"]
)
def test_whatever_follows_the_function_is_dropped(ending):
    assert continued(FIXED + ending) == HEAD + FIXED


def test_a_model_that_starts_over_cannot_change_the_decorators_signature_or_docstring():
    reply = f'Here it is:\n\n```python\ndef area(self):\n    """Mine."""{FIXED}```'

    assert continued(reply) == HEAD + FIXED


@pytest.mark.parametrize(
    "body",
    [
        "\n    # Add them.\n    return (self.width+self.height)\n",
        "\n    return max(self.width,",
        "\n    pass\n",
        "\n    raise NotImplementedError('todo')\n",
        "",
    ],
)
def test_an_unchanged_cut_off_or_empty_body_is_no_candidate(body):
    assert continued(body) is None


def test_text_at_the_margin_inside_a_string_does_not_end_the_function():
    body = '\n    return """\nwide\n"""\n'

    assert continued(body) == HEAD + body


def test_the_models_own_imports_stay():
    body = "\n    import math\n    return math.prod(self.sides)\n"

    assert continued(body) == HEAD + body


def test_a_standard_module_is_imported_only_if_nothing_else_has_its_name():
    body = "\n    string = re.escape(unit)\n    return math.prod(string.split())\n"

    assert continued(body) == f"{HEAD}\n    import math{body}"


def test_a_module_that_the_faulty_function_already_used_is_not_imported_again():
    task = RewriteTask("def root(x):\n    return math.exp(x)\n", "", "")

    assert continued("\n    return math.sqrt(x)", task) == "def root(x):\n    return math.sqrt(x)\n"


@pytest.mark.parametrize("source", ["async def one(): return 0", "async def one():\r\n    # Why.\r\n    return 0\r\n"])
def test_a_function_without_a_docstring_is_rewritten_from_its_colon(source):
    assert continued("\n    return 1", RewriteTask(source, "", "")) == "async def one():\n    return 1\n"


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.sampled_from(["\n", "\n    ", "\t", "return 1", "if x:", '"""', "(", "#", "```", "\0", "\r", "def area():"])
    )
)
def test_any_reply_gives_nothing_or_one_function_under_the_original_head(pieces):
    source = continued("".join(pieces))

    assert source is None or (source.startswith(HEAD) and len(ast.parse(source).body) == 1)
