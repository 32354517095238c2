"""Times `merlin import chats` on logs of 100 MB, and the loading of the suites that it makes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LOG_BYTES = 10**8
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}, "message": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": f"tool_{n}", "parameters": PARAMETERS}} for n in range(10)]


def conversation(number: int, calls: int) -> str:
    messages: list[object] = [{"role": "user", "content": f"Mend fault {number}."}]
    for step in range(calls):
        arguments = json.dumps({"path": f"src/{number}/{step}.py", "message": "Look at this file next"})
        call = {"id": str(step), "function": {"name": f"tool_{step % 10}", "arguments": arguments}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(step), "content": f"line {step} of the file\n" * 40})
    return json.dumps({"tools": TOOLS, "messages": messages})


def measured(root: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "merlin_site", *arguments]
    process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"merlin {arguments[0]} failed"
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU and {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main() -> None:
    for calls, (start, between, end) in {5: ("", "\n", ""), 300: ("[", ",", "]")}.items():
        with tempfile.TemporaryDirectory() as scratch:
            root, count = Path(scratch), LOG_BYTES // len(conversation(0, calls))
            with (root / "log").open("w") as log:
                log.writelines((between if n else start) + conversation(n, calls) for n in range(count))
                log.write(end)
            importing = measured(root, "import", "chats", "log", "--name", "log")
            loading = measured(root, "suites", "--suite", "log")
            print(f"{count:,} conversations of {calls} calls: import {importing}; loading {loading}")


if __name__ == "__main__":
    main()
