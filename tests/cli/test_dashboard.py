import socket

import pytest


@pytest.mark.parametrize(
    ("arguments", "advice"), [(["--host", "0.0.0.0"], "set HEAL_TOKEN"), (["--token", "short"], "16 or more")]
)
def test_the_dashboard_does_not_start_open_to_others(project, arguments, advice):
    answer = project.heal("dashboard", "--port", 0, *arguments)
    assert answer.code == 2
    assert advice in answer.stderr


def test_a_port_in_use_is_a_plain_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        answer = project.heal("dashboard", "--port", taken.getsockname()[1])
    assert answer.code == 2
    assert "already in use" in answer.stderr
    assert "Traceback" not in answer.stderr
