"""What a test can reach, leave behind and use up, in both sandboxes. Every listener and file here is the test's own."""

import dataclasses
import os
import socket
import textwrap

import pytest

from heal_sandbox.borrowed import borrow
from heal_sandbox.choice import choose_sandbox
from heal_sandbox.isolation import Limits, SandboxError
from heal_sandbox.results import Outcome
from heal_sandbox.runner import FOLDER, Blob, Job, Project, Runner
from heal_sandbox.stream import STARTUP

MIB = 1 << 20
LIMITS = Limits(memory=400 * MIB, disk=48 * MIB, processes=80, output=2 * MIB)
FILES = {"data": FOLDER, "data/a.txt": Blob(b"original"), "data/deep": FOLDER, "data/deep/b.txt": Blob(b"original")}


@pytest.fixture(scope="module", params=["docker", "bubblewrap"])
def runner(request, plain_python, tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    project = Project(str(root), FILES, {}, borrow(plain_python, root), str(root))
    with pytest.MonkeyPatch.context() as host:
        host.setenv("HOST_ONLY", "on the host")
        with Runner(choose_sandbox(request.param), project, LIMITS) as runner:
            yield runner


def say(runner, script):
    run = runner.run({}, Job(script=textwrap.dedent(script)))
    assert run.exit_code == 0, run.output
    return run.output.strip()


def test_the_hosts_listeners_are_out_of_reach(runner):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(f"\0heal-test-{os.getpid()}")
        unix.listen()
        said = say(
            runner,
            f"""
            import socket
            print(socket.socket().connect_ex({tcp.getsockname()!r}) != 0)
            print(socket.socket(socket.AF_UNIX).connect_ex({unix.getsockname()!r}) != 0)
            print(open("/proc/net/route").readlines()[1:])
            """,
        )
    assert said.split() == ["True", "True", "[]"]


def test_localhost_and_the_machines_own_name_resolve(runner):
    script = "import socket; print(socket.gethostbyname('localhost'), socket.gethostbyname(socket.gethostname()))"
    assert say(runner, script) == "127.0.0.1 127.0.0.1"


def test_the_hosts_files_and_variables_are_not_there(runner, tmp_path):
    (tmp_path / "private").write_text("on the host")
    script = f"""
        import os, sys
        print(os.path.exists({str(tmp_path / "private")!r}), "HOST_ONLY" in os.environ, os.getuid() == 0)
        print(any(os.access(path, os.W_OK) for path in ("/", "/usr", os.path.dirname(sys.executable))))
        print(open("/proc/self/status").read().partition("CapEff:")[2].split()[0].strip("0") != "")
    """
    assert say(runner, script).split() == ["False"] * 5


LOOK = """
    import os
    for top in (".", "/tmp", "/var/tmp", "/dev/shm", os.environ["HOME"]):
        for folder, _, names in sorted(os.walk(top)):
            print(folder, os.stat(folder).st_mode)
            if top == ".":
                names = {name: open(f"{folder}/{name}").read() for name in sorted(names)}
            if top == "." or not os.path.abspath(folder).startswith((os.getcwd(), os.environ["VIRTUAL_ENV"])):
                print(names)
    print(open("/proc/sysvipc/shm").readlines()[1:], open("/proc/net/tcp").readlines()[1:])
"""
WRITES = {
    "files": "for folder in ('.', 'data/deep', '/tmp', '/var/tmp', '/dev/shm', os.environ['HOME']):"
    " open(f'{folder}/left', 'w')",
    "same size and time": "open('data/a.txt', 'w').write('tampered'); os.utime('data/a.txt', (1e9, 1e9))",
    "mapped": "import mmap; file = open('data/a.txt', 'r+b'); view = mmap.mmap(file.fileno(), 0); view[0] = view[1]",
    "hard link": "os.mkdir('new'); os.link('data/deep/b.txt', 'new/b'); open('new/b', 'w'); os.unlink('new/b')",
    "folder replaced": "os.rename('data', 'moved'); os.makedirs('data/deep')",
    "permissions": "os.chmod('data/deep', 0); os.chmod('data', 0)",
    "endless nesting": "for _ in range(2500): os.mkdir('in'); os.chdir('in')",
    "more than the kernel queues": "for n in range(20000): open(f'data/{n}', 'w')\nopen('data/deep/b.txt', 'w')",
    "shared memory": "import ctypes; assert ctypes.CDLL(None).shmget(7, 4096, 0o1600) >= 0",
    "daemon": "import socket, time; server = socket.create_server(('127.0.0.1', 0))\n"
    "if not os.fork(): os.setsid(); time.sleep(99)",
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_what_a_run_writes_never_reaches_the_next(runner, write):
    before = say(runner, LOOK)
    say(runner, f"import os\n{write}")
    assert say(runner, LOOK) == before


MISHAPS = {
    "memory at once": ("bytearray(1 << 30)", "MemoryError"),
    "shared memory": ("m = mmap.mmap(-1, 390 << 20); m[::4096] = bytes(390 << 8); time.sleep(30)", "OutOfMemory"),
    "processes": ("[os.fork() or (time.sleep(30), os._exit(0)) for _ in range(50)]; time.sleep(30)", "LimitExceeded"),
    "disk": ("with tempfile.TemporaryFile() as file: file.write(bytes(64 << 20))", "OSError"),
    "output": ("while True: print('x' * 100_000); time.sleep(0.001)", "LimitExceeded"),
    "hang": ("while True: pass", "Timeout"),
    "hang in C": ("sum(itertools.repeat(0))", "Timeout"),
    "hang under a bare except": ("while True: exec('try: time.sleep(30)\\nexcept: pass')", "Timeout"),
    "crash": ("ctypes.string_at(0)", "Crash"),
    "exit": ("os._exit(0)", "Crash"),
}
IMPORTS = "import ctypes, itertools, mmap, os, tempfile, time"


@pytest.mark.parametrize(("statement", "error"), MISHAPS.values(), ids=MISHAPS)
def test_a_mishap_names_the_test_and_its_line_and_the_rest_still_runs(runner, statement, error):
    source = f"{IMPORTS}\ndef test_bad():\n    {statement}\ndef test_good():\n    pass\n"
    run = runner.run({"test_it.py": Blob(source.encode())}, Job(timeout=0.5 if error == "Timeout" else 30))
    failure = run.failures["test_it.py::test_bad"]
    assert (failure.error, failure.frames[-1].path, failure.frames[-1].line) == (error, "test_it.py", 3)
    assert run.outcome("test_it.py::test_good") is Outcome.PASSED


def test_memory_that_forked_workers_share_counts_once(runner):
    script = "import os, time\nheld = b'x' * (120 << 20)\nos.fork(), os.fork()\ntime.sleep(0.4)"
    assert runner.run({}, Job(script=script)).stopped is None


def test_a_disk_that_stays_full_is_reported_and_then_emptied(runner):
    source = b"def test_it(tmp_path):\n    print('x')\n    (tmp_path / 'big').write_bytes(bytes(64 << 20))\n"
    failure = runner.run({"test_it.py": Blob(source)}, Job()).failures["test_it.py::test_it"]
    assert ("No space left" in failure.message, failure.frames[0].line) == (True, 3)
    assert say(runner, "print(open('/tmp/big', 'wb').write(bytes(32 << 20)))") == str(32 * MIB)


@pytest.mark.parametrize("mishap", ["hang in C", "crash", "exit", "processes"])
def test_a_mishap_at_import_names_its_line(runner, mishap):
    statement, error = MISHAPS[mishap]
    files = {"test_it.py": Blob(b"import slow"), "slow.py": Blob(f"{IMPORTS}\n{statement}".encode())}
    run = runner.run(files, Job(timeout=0.5, quiet=2))
    failure = run.failures[STARTUP]
    assert (failure.error, failure.frames[-1].path, failure.frames[-1].line) == (error, "slow.py", 2)
    assert not run.finished


@pytest.mark.parametrize(
    "record", [b"\xff\n", b'{"kind": "finish", "status": 1e999}\n', b"[" * 100_000 + b"\n"], ids=len
)
def test_a_malformed_record_spoils_the_run_and_nothing_else(runner, record):
    source = f"""
        import socket
        def test_it():
            connection = socket.socket(socket.AF_UNIX)
            connection.connect("/heal/run/records")
            connection.sendall({record!r})
    """
    assert not runner.run({"test_it.py": Blob(textwrap.dedent(source).encode())}, Job()).finished
    assert say(runner, "print('alive')") == "alive"


@pytest.mark.parametrize("kind", ["docker", "bubblewrap"])
def test_an_interpreter_that_is_none_gets_an_error(kind, plain_python, tmp_path):
    environment = dataclasses.replace(borrow(plain_python, tmp_path), python="/bin/echo")
    project = Project(str(tmp_path), {}, {}, environment, str(tmp_path))
    with pytest.raises(SandboxError), Runner(choose_sandbox(kind), project, LIMITS) as runner:
        runner.run({}, Job())
