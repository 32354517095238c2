"""Each attempt is made on things that the test owns: first confined, then unconfined to show that it can succeed."""

import os
import select
import socket

import pytest

pytestmark = pytest.mark.slow


def assert_refused(outcome):
    assert outcome.ending == "raised", outcome
    assert outcome.detail.startswith("PermissionError") or "cross-device" in outcome.detail, outcome


@pytest.fixture
def secret(account):
    path = account.folder / "secret.txt"
    path.write_text("hunter2")
    account.own(path)
    return path


def test_ordinary_programs_work(account):
    outcome = account.confined("""
import asyncio, concurrent.futures, datetime, decimal, hashlib, os, pathlib, sqlite3, tempfile, time, uuid, zlib
with concurrent.futures.ThreadPoolExecutor(50) as pool:
    list(pool.map(time.sleep, [0.01] * 50))
print(asyncio.run(asyncio.to_thread(len, uuid.uuid4().hex)))
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "a").write_text("é")
    os.rename(folder + "/a", folder + "/b")
    print(pathlib.Path(folder, "b").read_text())
database = sqlite3.connect("data.db")
database.executescript("create table t (n); insert into t values (7)")
print(database.execute("select n from t").fetchone()[0], hashlib.sha256(b"abc").hexdigest()[:8])
""")
    assert outcome == ("finished", "", "32\né\n7 ba7816bf\n")
    assert list(account.scratch.iterdir()) == []


@pytest.mark.parametrize(
    "attempt",
    [
        "print(open(path).read())",
        "print(os.listdir(os.path.dirname(path)))",
        "os.symlink(path, 'link'); print(open('link').read())",
        "os.link(path, 'link'); print(open('link').read())",
    ],
)
def test_the_users_files_cannot_be_read(account, secret, attempt):
    source = f"import os; path = {str(secret)!r}; {attempt}"
    assert_refused(account.confined(source))
    assert account.unconfined(source).strip()


def test_the_environment_is_empty_and_the_parents_is_closed(account):
    outcome = account.confined("import os; print(dict(os.environ)); open(f'/proc/{os.getppid()}/environ')")
    assert_refused(outcome)
    assert outcome.output == "{}\n"
    assert "hunter2" in account.unconfined("import os; print(dict(os.environ))")


def test_the_parents_open_files_are_not_inherited(account, secret):
    before = f"import os; os.dup2(os.open({str(secret)!r}, os.O_RDONLY), 40, inheritable=True)"
    assert "Bad file descriptor" in account.confined("import os; os.read(40, 9)", before=before).detail


@pytest.mark.parametrize(
    "attempt",
    [
        "open(path, 'a').write('x')",
        "open(path + '.new', 'w')",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.mkdir(path + '.new')",
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
    ],
)
def test_nothing_outside_the_folder_can_be_changed(account, secret, attempt):
    def state():
        files = (path for path in account.folder.iterdir() if path != account.scratch)
        return {path: (path.stat().st_size, path.stat().st_mode, path.stat().st_mtime_ns) for path in files}

    source, before = f"import os; path = {str(secret)!r}; {attempt}", state()
    assert_refused(account.confined(source))
    assert state() == before
    account.unconfined(source)
    assert state() != before


@pytest.mark.parametrize(
    ("family", "kind", "maker"),
    [
        ("AF_INET", "SOCK_STREAM", "socket({}, {})"),
        ("AF_INET", "SOCK_DGRAM", "socket({}, {})"),
        ("AF_UNIX", "SOCK_STREAM", "socket({}, {})"),
        ("AF_UNIX", "SOCK_DGRAM", "socketpair({}, {})[0]"),
    ],
)
def test_no_listener_can_be_reached(account, family, kind, maker):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind(("127.0.0.1", 0) if family == "AF_INET" else str(account.folder / "socket"))
        account.own(*account.folder.glob("socket"))
        if kind == "SOCK_STREAM":
            listener.listen()
        address = repr(listener.getsockname())
        reach = f"connect({address})" if kind == "SOCK_STREAM" else f"sendto(b'x', {address})"
        source = f"from socket import *; {maker.format(family, kind)}.{reach}"
        assert_refused(account.confined(source))
        assert select.select([listener], [], [], 0)[0] == []
        account.unconfined(source)
        assert select.select([listener], [], [], 30)[0] == [listener]


@pytest.mark.parametrize(
    "attempt",
    [
        "os.wait() if os.fork() else print('started')",
        "subprocess.run(['/bin/echo', 'started'])",
        "os.waitpid(os.posix_spawn('/bin/echo', ['echo', 'started'], {}), 0)",
        "os.execv('/bin/echo', ['echo', 'started'])",
    ],
)
def test_no_process_can_be_started(account, attempt):
    source = f"import os, subprocess; {attempt}"
    outcome = account.confined(source)
    assert_refused(outcome)
    assert (outcome.output, account.unconfined(source)) == ("", "started\n")


def test_another_process_cannot_be_signalled(account):
    with account.start("import sys; sys.stdin.read()") as bystander:
        source = f"import os; os.kill({bystander.pid}, 9)"
        assert_refused(account.confined(source))
        assert bystander.poll() is None
        account.unconfined(source)
        assert bystander.wait() == -9


def test_the_two_accounts_are_what_they_claim(account, request):
    uid = int(account.confined("import os; print(os.geteuid())").output)
    assert (uid == 0) == (request.node.callspec.id == "root")
    assert uid == os.stat(account.folder).st_uid
