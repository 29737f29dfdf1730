import pytest

from heal.evidence.pack import gather, pack
from heal.workspace.suite import Suite
from heal_sandbox.runner import Job
from support.benches import opened

# Keeps a file from being shown whole just because it is small.
FILLER = "".join(f"\n\ndef spare_{n}(value):\n    return value * {n} + len(str(value))\n" for n in range(60))


def prime(evidence):
    return evidence.suspects[0].definition.name


def test_a_branch_that_only_the_failing_test_takes_ranks_first(examiner):
    source = """
def clean(text):
    return text.strip()

def sign(text):
    if text.startswith("-"):
        return 1
    return 1

def read(text):
    return sign(clean(text)) * int(clean(text).lstrip("-"))
"""
    tests = """
        import pytest
        from numerals import read

        @pytest.mark.parametrize("text", ["1", " 2", "30", "-4"])
        def test_it(text):
            assert read(text) == int(text)
    """
    evidence = examiner.evidence({"numerals.py": source + FILLER, "test_numerals.py": tests})
    prompt = examiner.prompt(evidence)
    assert prime(evidence) == "sign"
    assert "assert 4 == -4" in prompt
    assert "sign(text='-4') -> 1" in prompt
    assert "Call path: test_it > read > sign" in prompt
    assert "spare_" not in prompt


def test_lazy_set_up_is_not_blamed_on_the_test_that_happens_to_run_first(examiner):
    source = """
        TABLE = {}

        def fill():
            TABLE["step"] = 1

        def advance(n):
            if not TABLE:
                fill()
            return shift(n)

        def shift(n):
            return abs(n) + TABLE["step"]
    """
    tests = """
        from steps import advance

        def test_negative():
            assert advance(-1) == 0

        def test_positive():
            assert advance(1) == 2
    """
    names = [s.definition.name for s in examiner.evidence({"steps.py": source, "test_steps.py": tests}).suspects]
    assert names.index("shift") < names.index("fill")


def test_an_exception_that_passing_tests_swallow_too_is_no_hint(examiner):
    source = "def size(key):\n    try:\n        return {}[key]\n    except KeyError:\n        return 0\n"
    tests = "from sizes import size\ndef test_a():\n    assert size('a')\ndef test_b():\n    assert not size('b')\n"
    [cause] = examiner.evidence({"sizes.py": source, "test_sizes.py": tests}).causes
    assert any(call.swallowed for call in cause.trace.calls)
    assert cause.hints == []


def test_constants_class_bodies_and_data_files_are_reached_but_never_a_dotenv(examiner):
    files = {
        "shop/__init__.py": "from .limits import *\n",
        "shop/limits.py": f"DIGITS = '[0-8]'\nUNUSED = 'idle'\nCODE = DIGITS + '+'\n{FILLER}",
        "shop/rates.json": '{"standard": 19}\n',
        ".env": "COLOUR=mauve\n",
        "shop/tax.py": f"""
import json, pathlib, re
from shop import CODE

class Tax:
    rounding = "downwards"

    def rate(self, code, table):
        pathlib.Path(".env").read_text()
        rates = json.loads(pathlib.Path(f"shop/{{table}}.json").read_text())
        return re.fullmatch(CODE, code) and (rates["standard"], self.rounding)
{FILLER}""",
        "test_tax.py": "from shop.tax import Tax\ndef test_rate():\n    assert Tax().rate('9', 'rates')\n",
    }
    prompt = examiner.prompt(examiner.evidence(files), task="See .env")
    assert all(text in prompt for text in ("DIGITS = '[0-8]'", '{"standard": 19}', 'rounding = "downwards"'))
    assert "mauve" not in prompt


def test_a_long_function_is_cut_to_what_ran_and_each_stretch_is_exact(examiner):
    idle = "".join(f"        total += {n} * len(str(total)) - sum(range({n}))\n" for n in range(300))
    source = f"def count(total):\n    if total < 0:\n{idle}    return total - 1\n\nBLOB = '{'z' * 50_000}'\n"
    tests = "from big import BLOB, count\ndef test_count():\n    assert count(1) == len(BLOB)\n"
    evidence = examiner.evidence({"big.py": source, "test_big.py": tests})
    prompt = examiner.prompt(evidence)
    assert "⋮ 303\n    return total - 1" in prompt
    assert len(prompt) < 2000
    [excerpt] = [excerpt for excerpt in pack(evidence, 3400).excerpts if excerpt.path == "big.py"]
    assert all(stretch.text.removesuffix("...⋮") in source for stretch in excerpt.stretches)


def test_hundreds_of_failures_are_shown_cause_by_cause(examiner):
    tests = "from sums import double, half\n"
    tests += "".join(f"def test_double_{n}():\n    assert double({n}) == {2 * n}\n" for n in range(1, 300))
    tests += "def test_half():\n    assert half(8) == 4\n"
    source = f"def double(n):\n    return n * 3\n{FILLER}\ndef half(n):\n    return n / 0\n"
    evidence = examiner.evidence({"sums.py": source, "test_sums.py": tests})
    prompt = examiner.prompt(evidence)
    assert prompt.count("# Failing") == 2
    assert "return n * 3" in prompt
    assert "return n / 0" in prompt
    assert len(prompt) < 3000


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        pytest.param(
            {"app.py": "def parse_dates(text):\n    return text\n", "test_app.py": "from app import parse_date\n"},
            "def parse_dates(text):",
            id="a missing name",
        ),
        pytest.param(
            {"app.py": "def broken(:\n    pass\n", "test_app.py": "import app\n"}, "def broken(:\n    pass", id="syntax"
        ),
        pytest.param(
            {"app.py": "SIZE = 0\n" + FILLER + "SHARE = 1 / SIZE\n", "test_app.py": "import app\n"},
            "SIZE = 0",
            id="an error on import",
        ),
        pytest.param(
            {
                "app.py": "def shout(word):\n    return word.lower()\nprint(shout('a'))\n",
                "test_app.py": """
                    import subprocess, sys
                    def test_it():
                        assert subprocess.check_output([sys.executable, "-m", "a" + "pp"]) == b"A\\n"
                """,
            },
            "return word.lower()",
            id="a subprocess",
        ),
        pytest.param(
            {
                "app.py": 'def area(side):\n    """\n    >>> area(3)\n    9\n    """\n    return side + side\n',
                "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
            },
            "return side + side",
            id="a doctest",
        ),
        pytest.param(
            {
                "app.py": "def drain(level):\n    while level:\n        level -= 2\n",
                "test_app.py": "from app import drain\ndef test_it():\n    drain(3)\n",
            },
            "drain(level=3)",
            id="a hang",
        ),
    ],
)
def test_the_fault_is_shown_however_the_test_fails(examiner, files, fault):
    evidence = examiner.evidence(files | {"app.py": files["app.py"] + FILLER}, timeout=1)
    assert fault in examiner.prompt(evidence)


def test_a_slow_passing_neighbour_is_cut_short(examiner):
    tests = "import time\ndef test_slow():\n    time.sleep(1000)\n"
    tree = examiner.with_files({"test_app.py": tests})
    options = {"traced": [], "first": ["test_app.py::test_slow"], "avoided": [], "seconds": 0.1, "most": 5}
    sampled = examiner.bench.run("trace", tree, Job(probes={"spectrum": options}))
    assert {test: result.outcome for test, result in sampled.results.items()} == {"test_app.py::test_slow": "skipped"}


def test_a_tasks_words_point_at_code_and_at_a_test_to_imitate(examiner):
    files = {
        "billing.py": f"{FILLER}\ndef render_invoice(lines):\n    return ', '.join(lines)\n",
        "users.py": f"def sign_in(name):\n    return name\n{FILLER}",
        "test_billing.py": "from billing import render_invoice\ndef test_invoice():\n    render_invoice([])\n",
    }
    prompt = examiner.prompt(examiner.evidence(files), task="Invoices should be rendered with a total")
    assert "def render_invoice(lines):" in prompt
    assert "def test_invoice():" in prompt
    assert "def sign_in" not in prompt


def test_the_recent_change_decides_between_equals_and_runs_no_filter(project):
    source = "def first(n):\n    return n + 1\n\ndef second(n):\n    return n + {}\n"
    tests = "import steps\ndef test_it():\n    assert steps.first(steps.second(0)) == 3\n"
    project.write({"steps.py": source.format(2), "test_steps.py": tests, ".gitattributes": "* filter=mark\n"})
    project.write({"steps.py": source.format(5)})
    project.git("config", "filter.mark.clean", f"touch {project.scratch}/filtered; cat")
    project.git("config", "filter.mark.smudge", f"touch {project.scratch}/filtered; cat")
    with opened(project) as (_, tree, bench):
        run = bench.run("baseline", tree, Job())
        evidence = gather(bench, tree, Suite(run, tree), run.failures)
        [hunk] = pack(evidence, 3400).hunks
    assert prime(evidence) == "second"
    assert (hunk.removed, hunk.added) == (("    return n + 2",), ("    return n + 5",))
    assert not (project.scratch / "filtered").exists()
