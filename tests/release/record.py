"""Records what a release does, for the tests in this folder to hold later versions to.

At each release, run `python -m tests.release.record listings`, which rewrites the text files here.
With `archive` it wrote project/results and journal.jsonl, at commit 658e835. Those files never change.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import merlin_site
from tests.project import Project
from tests.quizzes import quiz
from tests.release import interface, names
from tests.servers import ModelServer, Raw, Say

HERE = Path(__file__).parent


def lay_out(project, server):
    shutil.copytree(HERE / "project", project.root, dirs_exist_ok=True)
    project.write("fledge.toml", (project.root / "fledge.toml").read_text().replace("SERVER", server.url))


def first_run(asked):
    """`local` is right throughout. `hosted` is right on q1 and q2, meets a server error on q3, and is wrong after."""
    if asked.model == "big":
        return {"q1": "ok", "q2": "ok", "q3": Raw(b"broken", 500)}.get(asked.prompt, "no")
    if "weather" in asked.prompt and asked.body["messages"][-1]["role"] == "user":
        return Say(calls=[("get_weather", {"city": "Paris"})])
    return Say("ok — 日本語", thinking="Let me see.")


def record_archive(project, server):
    project.write("suites/quiz.toml", quiz(5) + quiz(6, wanted="a typo").removeprefix(quiz(5, wanted="a typo")))
    server.answer = first_run
    project.run("bench", status=1)
    shutil.copy(HERE / "project/suites/quiz.toml", project.root / "suites")
    project.run("regrade")
    project.run("verify")

    server.chats.clear()
    server.answer = lambda asked: "ok" if asked.prompt != "q5" or server.closing.wait() else ""
    with project.start("bench", "-p", "hosted", "--suite", "quiz") as process:
        server.wait_for_chats(5)
        process.kill()
    (journal,) = Path(os.environ["XDG_STATE_HOME"]).rglob("*.jsonl")
    shutil.copy(journal, HERE / "journal.jsonl")
    shutil.copytree(project.root / "results", HERE / "project/results")


def record_listings(project, server):
    listings = {
        "python_names": names.listing(merlin_site),
        "commands": interface.commands(),
        "file_keys": interface.file_keys(project),
        "json_keys": interface.json_keys(project),
        "hashes": interface.hashes(project),
    }
    for name, lines in listings.items():
        (HERE / f"{name}.txt").write_text("".join(f"{line}\n" for line in dict.fromkeys(lines)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        os.environ.update(XDG_STATE_HOME=f"{folder}/state", XDG_CACHE_HOME=f"{folder}/cache", MERLIN_MACHINE="testbed")
        project = Project(Path(folder, "project"))
        lay_out(project, server)
        {"archive": record_archive, "listings": record_listings}[sys.argv[1]](project, server)
