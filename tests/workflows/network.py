"""Runs commands inside a network namespace, each beside a new model server and the comments API.

    unshare -rn python -m tests.workflows.network

Each line of standard input holds the arguments of `run` as JSON, and is answered with a line that holds its result.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import tomllib
from collections import Counter
from pathlib import Path

from tests.github_api import comments_api
from tests.projects import WARM
from tests.servers import ModelServer, Raw, Say

OLLAMA_PORT = 11500
OLLAMA = f"http://127.0.0.1:{OLLAMA_PORT}"


def answerer(ailments):
    """A model answers "Answer: 56", after one call to a tool if it has any. It knows `basic`, to pass the gate."""
    basic = tomllib.loads((Path(__file__).parents[2] / "suites/basic.toml").read_text(encoding="utf-8"))
    known = {test["prompt"].strip(): test["examples"]["pass"][0] for test in basic["test"]}
    answered = Counter()

    def answer(asked):
        ailment = ailments.get(asked.model)
        if ailment == "dies" and answered[asked.model]:
            return Raw(drop=True)
        if ailment == "stalls":
            threading.Event().wait()
        answered[asked.model] += 1
        tools = asked.body.get("tools")
        if tools and (ailment == "loops" or asked.body["messages"][-1]["role"] != "tool"):
            return Say(calls=[(tools[0]["function"]["name"], {})])
        return known.get(asked.prompt.strip(), "Answer: 56")

    return answer


@contextlib.contextmanager
def warm_interpreter():
    """Gives the variable through which `step.py` finds it. Only this network namespace has the socket's name."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0merlin")
        listener.listen()
        warm = subprocess.Popen([sys.executable, "-P", WARM, str(listener.fileno())], pass_fds=[listener.fileno()])
    with warm:
        try:
            yield {"WARM_SOCKET": "merlin"}
        finally:
            warm.kill()


def run(command, env, state):
    """Gives the command's status, its output, and the state with what the servers saw.

    The state says which models are installed and what ails them. `{api}` in the command stands for the API's address.
    """
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        ModelServer(answerer(state["ailments"]), state["models"], OLLAMA_PORT) as server,
        comments_api(state["comments"]) as api,
    ):
        command = [word.replace("{api}", api) for word in command]
        with subprocess.Popen(command, env=env, encoding="utf-8", start_new_session=True, **pipes) as process:
            try:
                output, _ = process.communicate(timeout=1800)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    chats = [(asked.model, asked.prompt, asked.headers.get("authorization")) for asked in server.chats]
    return process.returncode, output, state | {"models": list(server.models), "chats": chats}


def main():
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "run this only in a new network namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with warm_interpreter() as warm:
        for line in sys.stdin:
            command, env, state = json.loads(line)
            print(json.dumps(run(command, env | warm | {"OLLAMA_HOST": OLLAMA}, state)), flush=True)


if __name__ == "__main__":
    main()
