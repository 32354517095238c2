"""Records what a release does, for the tests in this folder to hold later versions to.

At each release, run `python -m tests.release.record listings`, which rewrites the text files here.
Commit 658e835 wrote project/results and journal.jsonl with `archive`, and commit 9bee8fd wrote team/results with
`team`. Those files never change.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.metered_server import MeteredServer
from tests.projects import Project
from tests.quizzes import quiz
from tests.release import interface
from tests.servers import ModelServer, Raw, Say
from tests.sums import adder
from tests.workspaces import MEND, scripted

HERE = Path(__file__).parent


def lay_out(project, server, name="project"):
    shutil.copytree(HERE / name, project.root, dirs_exist_ok=True)
    project.write("fledge.toml", (project.root / "fledge.toml").read_text().replace("SERVER", server.url))
    return project


def first_run(asked):
    """`local` is right throughout. `hosted` is right on q1 and q2, meets a server error on q3, and is wrong after."""
    if asked.model == "big":
        return {"q1": "ok", "q2": "ok", "q3": Raw(b"broken", 500)}.get(asked.prompt, "no")
    if "weather" in asked.prompt and asked.body["messages"][-1]["role"] == "user":
        return Say(calls=[("get_weather", {"city": "Paris"})])
    return Say("ok — 日本語", thinking="Let me see.")


def record_archive(folder, server):
    project = lay_out(Project(folder / "project"), server)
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


def team_run(asked):
    """`old` adds 30% of the sums rightly and `new` 90%. Only `new` apologises, and only `new` mends the code."""
    if asked.model == "judge":
        verdict = "pass" if "Sorry" in asked.prompt else "fail"
        return f'{{"reason": "I looked for an apology.", "verdict": "{verdict}"}}'
    if "Mend" in asked.prompt:
        return scripted(MEND)(asked) if asked.model == "new" else "It looks right to me."
    if "parcel" in asked.prompt:
        return "Sorry, I will trace it." if asked.model == "new" else "Wait."
    return adder(old=0.3, new=0.9)(asked)


def record_team(folder, server):
    with MeteredServer() as metered:
        project = lay_out(Project(folder / "team"), metered, "team")
        metered.models = {name: {"digest": name[0] * 64} for name in ("old", "new", "judge")}
        metered.card = 5 * 10**9
        project.run("speed", "-p", "new", "--context", "2k,8k", "--repeat", 2)
        metered.answer, metered.card = team_run, 12 * 10**9
        project.run("bench", "--suite", "work,support,repair")
        project.run("trial", "new")
    shutil.copytree(project.root / "results", HERE / "team/results")


def record_listings(folder, server):
    project, team = (lay_out(Project(folder / name), server, name) for name in ("project", "team"))
    server.models |= {name: {"digest": name[0] * 64} for name in ("old", "new", "judge")}
    listings = {
        "commands": interface.commands(),
        "file_keys": interface.file_keys(project),
        "json_keys": interface.json_keys(project, team),
        "hashes": [*interface.hashes(project), *interface.hashes(team)],
        "builtin_hashes": interface.hashes(Project(folder / "empty")),
    }
    for name, lines in listings.items():
        (HERE / f"{name}.txt").write_text("".join(f"{line}\n" for line in dict.fromkeys(lines)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        os.environ.update(XDG_STATE_HOME=f"{folder}/state", XDG_CACHE_HOME=f"{folder}/cache", MERLIN_MACHINE="testbed")
        recorders = {"archive": record_archive, "team": record_team, "listings": record_listings}
        recorders[sys.argv[1]](Path(folder), server)
