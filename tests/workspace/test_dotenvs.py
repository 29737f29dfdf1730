import pytest

from heal.workspace.dotenvs import dotenv_secrets
from heal.workspace.snapshot import take_snapshot


def secrets_of(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    with take_snapshot(folder) as snapshot:
        return set(dotenv_secrets(snapshot))


@pytest.mark.parametrize("name", [".env", "conf/.env.local", ".env-ci", "prod.env", ".envrc", ".flaskenv"])
def test_each_usual_name_is_read(tmp_path, name):
    assert secrets_of(tmp_path, name, b"DB_PW=open-sesame\nDB_HOST=db.invalid\n") == {"open-sesame"}


@pytest.mark.parametrize("name", [".env.example", "sample.env", "env.py", ".environment"])
def test_examples_and_source_are_not(tmp_path, name):
    assert secrets_of(tmp_path, name, b"DB_PW=open-sesame\n") == set()


def test_lines_that_a_parser_passes_over_hold_secrets_too(tmp_path):
    lines = ['\ufeffexport A_TOKEN = "the-first"', "A_TOKEN=the-second", "# B_TOKEN=commented", 'C_TOKEN="unclosed']
    found = secrets_of(tmp_path, ".env", "\r\n".join(lines).encode())
    assert found == {"the-first", "the-second", "commented", "unclosed"}
