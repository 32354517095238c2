"""GitHub in a temporary folder: a bare remote, Pages, a ruleset, and act to run the workflows."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from merlin_site.system.files import bundled
from tests.github_api import REPOSITORY, TOKEN
from tests.projects import MERLIN
from tests.repositories import Origin

STAND_INS = Path(__file__).with_name("stand_ins")
STEP = [sys.executable, "-I", "-S", str(Path(__file__).with_name("step.py"))]
LAUNCHER = f"""\
#!/bin/sh
[ -z "$WARM_SOCKET" ] || exec {shlex.join(STEP)} "$@"
exec {shlex.join(MERLIN)} "$@"
"""
NAMESPACE = ["unshare", "--map-root-user", "--net"]
"""At every start act opens a socket toward a public address, so it runs only where there is no network."""
OFFLINE = ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket=-", "--no-skip-checkout"]
OFFLINE += ["--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1"]
PINNED = {
    found
    for workflow in bundled(".github").glob("workflows/*.yml")
    for found in re.findall(r"uses: actions/([\w-]+)@(\w+)", workflow.read_text())
}


@dataclass
class Outcome:
    status: int
    records: list

    @property
    def log(self):
        """What the steps printed, and act's complaints."""
        told = (r for r in self.records if r.get("raw_output") or r.get("level") != "info" or "jobResult" in r)
        return "\n".join(f"[{record.get('job', '').strip()}] {record['msg'].rstrip()}" for record in told)

    @property
    def summary(self):
        return "".join(record["content"] for record in self.records if record.get("command") == "summary")

    def expect(self, conclusion):
        assert {0: "success", 1: "failure"}.get(self.status) == conclusion, self.log
        return self


class Hub(Origin):
    def __init__(self, folder, act, namespace):
        super().__init__(folder)
        self.folder, self.act, self._namespace = folder, act, namespace
        self.labels = {"ubuntu-latest"}
        """Those of the runners that are switched on."""
        self.secrets, self.variables = {"GITHUB_TOKEN": TOKEN}, {}
        self.network = {"models": [], "ailments": {}, "comments": [], "chats": []}
        self.pushed_with_key = folder / "pushed-with-key"
        (folder / "deployments").mkdir(exist_ok=True)

    def init(self):
        """A clone that `merlin init` has laid out. Nothing can be installed offline, so it runs this merlin."""
        clone = self.clone("owner")
        done = self.offline(*STEP, "init", clone.root)
        assert done.returncode == 0, done.stdout
        clone.write("scripts/merlin", LAUNCHER)
        return clone

    def add_deploy_key(self):
        self.secrets["RESULTS_DEPLOY_KEY"] = "private-half"
        self.hook("post-receive", f'[ -z "$DEPLOY_KEY" ] || touch {shlex.quote(str(self.pushed_with_key))}')

    def require_pull_requests(self):
        self.hook("update", '[ "$1" != refs/heads/main ] || [ -n "$DEPLOY_KEY" ] || { echo GH013 >&2; exit 1; }')

    def dispatch(self, workflow, **inputs):
        return self.trigger(workflow, "workflow_dispatch", {"ref": "refs/heads/main", "inputs": inputs})

    def pull_request(self, clone):
        """Makes the clone's changes pull request 7, or adds them to it, and runs the gate."""
        clone.commit()
        clone.git("fetch")
        merge = clone.git("merge-tree", "--write-tree", "origin/main", "HEAD")
        merged = clone.git("commit-tree", merge, "-p", "origin/main", "-p", "HEAD", "-m", "Merge pull request 7")
        clone.git("push", "origin", f"+{merged}:refs/pull/7/merge")
        event = {"number": 7, "pull_request": {"number": 7, "base": {"ref": "main"}, "head": {"ref": "change"}}}
        return self.trigger("gate.yml", "pull_request", event)

    def merge(self):
        self.git("update-ref", "refs/heads/main", "refs/pull/7/merge")

    def main(self):
        """A new clone of main."""
        return self.clone(tempfile.mkdtemp(dir=self.folder))

    def deployments(self):
        return sorted((self.folder / "deployments").iterdir())

    def trigger(self, workflow, event, payload, **env):
        """A deploy key's pushes start site.yml, unlike the token's. Of those that wait, GitHub runs the last."""
        outcome = self.run(workflow, event, payload, env)
        if self.pushed_with_key.exists():
            self.pushed_with_key.unlink()
            chats = self.network["chats"]
            self.run("site.yml", "push", {"ref": "refs/heads/main"}, {}).expect("success")
            self.network["chats"] += chats
        return outcome

    def run(self, workflow, event, payload, env):
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        checkout = self.clone(f"{scratch.name}/checkout").root
        (scratch / "event.json").write_text(json.dumps(payload | {"repository": {"full_name": REPOSITORY}}))
        (scratch / "artifacts").mkdir()
        env |= {"STAND_IN": self.folder, "ARTIFACTS": scratch / "artifacts", "GITHUB_REPOSITORY": REPOSITORY}
        options = {
            "--directory": [checkout],
            "--workflows": [f".github/workflows/{workflow}"],
            "--eventpath": [scratch / "event.json"],
            "--action-cache-path": [scratch / "cache"],
            "--platform": [f"{label}=-self-hosted" for label in self.labels],
            "--local-repository": [f"actions/{name}@{commit}={STAND_INS / name}" for name, commit in PINNED],
            "--env": [*_pairs(env), "GITHUB_API_URL={api}"],
            "--secret": _pairs(self.secrets),
            "--var": _pairs(self.variables),
        }
        flags = [f"{flag}={value}" for flag, values in options.items() for value in values]
        done = self.offline(self.act, event, "--json", *OFFLINE, *flags)
        lines = done.stdout.split("\n")
        return Outcome(done.returncode, [json.loads(x) if x.startswith('{"') else {"msg": x} for x in lines])

    def offline(self, *command):
        env = os.environ | {"ACT_DISABLE_VERSION_CHECK": "1", "HOME": str(self.folder), "XDG_CONFIG_HOME": ""}
        print(json.dumps([command, env, self.network], default=str), file=self._namespace.stdin, flush=True)
        answer = self._namespace.stdout.readline()
        assert answer, "network.py has ended; the reason is on standard error"
        status, output, self.network = json.loads(answer)
        return subprocess.CompletedProcess(command, status, output)


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def _pairs(values):
    return [f"{name}={value}" for name, value in values.items()]
