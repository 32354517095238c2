"""A project with three roles, and an Ollama on loopback that has a registry of scripted models and a small disk."""

import json
import re
import zlib

from tests.quizzes import ONLY_OURS
from tests.servers import ModelServer, Raw, _Handler
from tests.sums import GENERATOR, SUITE

ROLES = ("scout", "engineer", "analyst")


class SmallDisk(ModelServer):
    """`registry` gives each tag's size in GB, and then its share of right answers in each role."""

    def __init__(self, registry, installed=("held",), disk_gb=1000):
        super().__init__(self.reply, models=())
        self.RequestHandlerClass = _DiskHandler
        self.registry, self.disk_gb = registry, disk_gb
        for tag in installed:
            self.install(tag)

    def install(self, tag):
        size = round(self.registry[tag][0] * 1e9)
        self.models[tag] = {"size": size, "size_vram": size, "digest": f"{zlib.crc32(tag.encode()):064x}"}

    def reply(self, asked):
        """A test is about as hard for every model, but each has its own luck."""
        a, b = map(int, re.findall(r"\d+", asked.prompt))
        skill = self.registry[asked.model][1 + ROLES.index(asked.prompt.partition(":")[0])]
        luck = zlib.crc32(f"{asked.model} {asked.prompt}".encode()) % 1000
        hardness = b if luck % 10 >= 3 else luck // 10
        return f"Answer: {a + b + (hardness >= 100 * skill)}"

    def pull(self, tag):
        if tag not in self.registry:
            yield {"error": "pull model manifest: file does not exist"}
            return
        size = round(self.registry[tag][0] * 1e9)
        self.events.append(("pull", tag))
        yield {"status": "pulling", "digest": "weights", "total": size, "completed": 0}
        if tag.startswith("endless"):
            self.closing.wait(60)
        elif sum(model["size"] for model in self.models.values()) + size > self.disk_gb * 1e9:
            yield {"error": "write blobs/sha256-partial: no space left on device"}
        else:
            self.install(tag)
            self.events.append(("pulled", tag))
            yield {"status": "success"}

    def did(self, what):
        return [tag for event, tag in self.events if event == what]


class _DiskHandler(_Handler):
    def do_DELETE(self):
        tag = json.loads(self.rfile.read(int(self.headers["content-length"])))["model"]
        del self.server.models[tag]
        self.server.events.append(("delete", tag))
        self._send(Raw())

    def _manage(self, body):
        if self.path != "/api/pull":
            return super()._manage(body)
        return Raw(f"{json.dumps(step)}\n".encode() for step in self.server.pull(body["model"]))


def lay_out_night(project, roles=("scout",), role="", team=""):
    """The model "held" holds every role. Run commands with OLLAMA_HOST set to the server's address."""
    config = f'{ONLY_OURS}[merlin.providers.held]\ntype = "ollama"\nmodel = "held"\n[merlin.team]\n{team}\n'
    for name in roles:
        config += f'[merlin.roster.{name}]\nprovider = "held"\nsuites = ["{name}-work"]\n{role}\n'
        project.write(f"suites/{name}-work.toml", SUITE.replace('"Add', f'"{name}: add'))
    project.write("fledge.toml", config)
    project.write("suites/sums.py", GENERATOR)
