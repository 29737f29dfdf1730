import pytest

from heal.agent.edits.reply import EditError, has_edit, reasoning
from support.edits import block, edit, problem

ONE = {"box/__init__.py": b"x = 1\ny = 1\n"}
CHANGE = block("x = 1", "x = 2", name="")


@pytest.mark.parametrize(
    "lead",
    [
        "box/__init__.py",
        "box/__init__.py  \n\n```python",
        "```\nbox/__init__.py",
        "```python box/__init__.py",
        '```py title="box/__init__.py"',
        "### `box/__init__.py`",
        "1. **File:** `box/__init__.py`:",
        "**box/\\_\\_init\\_\\_.py** (line 1)",
        "[box/__init__.py](box/__init__.py)",
        "# box/__init__.py:1",
        "## box/__init__.py\nThe value was wrong, e.g. too low.",
        "Change `box/__init__.py` so that `box.x` is 2:",
    ],
)
def test_markdown_around_the_name_is_forgiven(lead):
    assert edit(lead + CHANGE, ONE) == {"box/__init__.py": b"x = 2\ny = 1\n"}


def test_a_name_given_once_serves_several_blocks_that_build_on_each_other():
    reply = f"box/__init__.py\n```{CHANGE}```\nAnd then:\n```{block('x = 2', 'x = 3', name='')}```"
    assert edit(reply, ONE) == {"box/__init__.py": b"x = 3\ny = 1\n"}


@pytest.mark.parametrize("name", ["new/file.py", "Makefile", ".gitignore", "docs/my notes.md"])
def test_an_empty_search_creates_a_file(name):
    assert edit(block("", "text", name), {}) == {name: b"text\n"}


@pytest.mark.parametrize(
    "before, search, replace, after",
    [
        (b"a\r\nb\nc\r\n", "a\nb", "a\nB\nnew", b"a\r\nB\nnew\r\nc\r\n"),
        (b"a\rb\r", "b", "c\nd", b"a\rc\rd\r"),
        (b"\xef\xbb\xbfa\nb", "a\nb", "c\nd\ne", b"\xef\xbb\xbfc\nd\ne"),
        (b"\xef\xbb\xbfa\n", "\ufeffa", "\ufeffb", b"\xef\xbb\xbfb\n"),
        (b"a  \n\x0c\nb\n", "a\n\nb", "a\n\nc", b"a  \n\x0c\nc\n"),
        (b"# coding: latin-1\ns = '\xe9'\n", "s = 'é'", "s = 'è'", b"# coding: latin-1\ns = '\xe8'\n"),
        (b"a = 1  # \xe9\n# \xff\n", "a = 1  # \ufffd", "a = 2  # \ufffd", b"a = 2  # \xe9\n# \xff\n"),
        (b"if a:\n    b\n", "b", "if c:\n    b", b"if a:\n    if c:\n        b\n"),
        (b"if a:\n    b\n", "b", "    c", b"if a:\n    c\n"),
        (b"if a:\n\tb\n", "if a:\n    b", "if a:\n    if c:\n        b", b"if a:\n\tif c:\n\t\tb\n"),
        (b"a\nb\n", "    a\n    b", "    a\n    c", b"a\nc\n"),
        (b"a\nb\nc\n", "\nb\n", "\nB\n", b"a\nB\nc\n"),
        (b"a\n    a\n", "    a", "    b", b"a\n    b\n"),
        (b"a\nb\n", "a", "", b"b\n"),
        (b"", "", "a", b"a\n"),
        (b"Heading\n=======\na\n", "Heading\n=======\na", "Heading\n=======\nb", b"Heading\n=======\nb\n"),
        (b"a\n", "a", "Heading\n=======\na", b"Heading\n=======\na\n"),
        (b"a = '<think>'\n", "a = '<think>'", "</think>\n```\n--- a\n+++ b", b"</think>\n```\n--- a\n+++ b\n"),
        (b"a\n", "a", block("b", "c").strip(), block("b", "c").encode()),
    ],
)
def test_an_edit_changes_only_what_it_means_to(before, search, replace, after):
    assert edit(block(search, replace), {"a.py": before}) == {"a.py": after}


def test_a_reply_in_crlf_or_inside_a_list_reads_like_a_plain_one():
    reply = block("", "if a:\n    b")
    listed = "".join(f"   {line}\n" for line in reply.splitlines())
    assert edit(reply.replace("\n", "\r\n"), {}) == edit(listed, {}) == {"a.py": b"if a:\n    b\n"}


@pytest.mark.parametrize("opening", ["<think>\n", "<thinking>", ""])
@pytest.mark.parametrize("draft", [block("a", "wrong"), "a.py\n<<<<<<< SEARCH\na\n", "```\n"])
def test_thoughts_are_not_edits(opening, draft):
    reply = f"{opening}{draft}</think>Because.\n{block('a', 'b')}"
    assert edit(reply, {"a.py": b"a\n"}) == {"a.py": b"b\n"}
    assert reasoning(reply) == "Because."


@pytest.mark.parametrize("reply", ["", "Title\n=======\n---\n```python\nx = 1\n```", "<think>" + block("a", "b")])
def test_a_reply_may_hold_no_edit(reply):
    assert not has_edit(reply)
    assert edit(reply, {}) == {}


@pytest.mark.parametrize(
    "reply, wanted",
    [
        (block("nothing", "b"), "miss"),
        (block("twice", "b"), "ambiguous"),
        (block("Heading\n=======\ntypo", "Heading\n=======\nb"), "miss"),
        (block("Heading\n    =======", "b"), "miss"),
        (block("", "b"), "exists"),
        (block("a", "b", "other.py"), "no_file"),
        (block("a", "b", "../a.py"), "forbidden"),
        (block("a", "b", ""), "unnamed"),
        (block("a", "€", "latin.py"), "encoding"),
        (block("a", "b", "wide.txt"), "binary"),
        (block("Heading", "[unknown]"), "placeholder"),
        (block("Heading", "b").replace("=======\n", ""), "incomplete"),
        (block("Heading", "b").replace("<<<<<<< SEARCH", "SEARCH"), "incomplete"),
        ("a.py\n<<<<<<< SEARCH\ntwice\n=======\n" + block("Heading", "b"), "incomplete"),
        (block("Heading", "b") + "a.py\n<<<<<<< SEA", "incomplete"),
    ],
)
def test_nothing_is_guessed(reply, wanted):
    files = {
        "a.py": b"Heading\n=======\ntwice\ntwice\n",
        "latin.py": b"# coding: latin-1\na\n",
        "wide.txt": "a\n".encode("utf-16"),
    }
    assert has_edit(reply)
    assert problem(reply, files) == wanted


def test_a_miss_shows_the_closest_real_lines():
    text = "".join(f"value_{number} = compute({number})\n" for number in range(99)) + "return total / count\n"
    with pytest.raises(EditError) as caught:
        edit(block("return total // count", "pass"), {"a.py": text.encode()})
    assert caught.value.path == "a.py"
    assert "compute(98)\nreturn total / count" in str(caught.value)
    assert "value_1 " not in str(caught.value)


def test_a_double_match_shows_each_place():
    with pytest.raises(EditError, match=r"(?s)2 places.*line 2.*def first.*line 9.*def last"):
        edit(block("    pass", "    return"), {"a.py": b"def first():\n    pass\n\n\n\n\n\ndef last():\n    pass\n"})


def test_a_masked_secret_is_restored_on_both_sides():
    reply = block("key = '[secret]'", "KEY = '[secret]'")
    assert edit(reply, {"a.py": b"key = 'hunter2'\n"}) == {"a.py": b"KEY = 'hunter2'\n"}


def test_reasoning_keeps_prose_and_quoted_code():
    quoted = "It says `<think>`:\n```python\nx = 1\n```"
    reply = f"{quoted}\n\n**a.py**\n```python{CHANGE}{CHANGE}```\n\nThen:\n```\n{block('a', 'b')}```\nDone."
    assert reasoning(reply) == f"{quoted}\n\nThen:\n\nDone."
