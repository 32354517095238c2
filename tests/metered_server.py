"""A model with known rates, a prefix cache and a memory limit, behind `ModelServer`.

`python -m tests.metered_server READS WRITES` prints its address, and serves until it is killed.
"""

import json
import os
import re
import sys
import time

from tests.servers import ModelServer, Raw, complaint

GB = 10**9


def tokens(text):
    return re.findall(r"\d|[^\W\d]+|[^\w\s]", text)


class MeteredServer(ModelServer):
    """It reads and writes at the given tokens a second, and spends no time on a start that it has cached.

    Loaded, it takes 4 GB and 1 GB for each 4k of context. What exceeds `card` spills, and it does not load beyond
    `memory`. It refuses a prompt over `longest`, or with `cuts` keeps its end. It recalls its last `recalls` tokens.
    """

    def __init__(self, reads=1e6, writes=1e4):
        super().__init__(self._answer)
        self.reads, self.writes = reads, writes
        self.card, self.memory, self.longest, self.recalls, self.cuts = 12 * GB, 64 * GB, 2**20, 2**20, False
        self.prompts, self.cached, self.contexts = [], [], []

    def load(self, body):
        """The refusal, if there is one."""
        if body.get("keep_alive") == 0:
            return None
        self.contexts.append(context := body.get("options", {}).get("num_ctx", 4096))
        size = 4 * GB + context * GB // 4096
        if size > self.memory:
            return complaint(500, "model requires more system memory (36.0 GiB) than is available (20.0 GiB)")
        self.models[body["model"]] |= {"size": size, "size_vram": min(size, self.card), "context_length": context}
        return None

    def _answer(self, asked):
        text = "\n".join(message["content"] for message in asked.body["messages"])
        prompt = tokens(text)
        if len(prompt) > self.longest and not self.cuts:
            return complaint(400, "the input length exceeds the context length")
        prompt = prompt[-self.longest :]
        starts = (os.path.commonprefix([prompt, earlier]) for earlier in self.prompts)  # noqa: RUF071
        cached = max(map(len, starts), default=0)
        self.prompts.append(prompt)
        self.cached.append(cached)
        codes = re.findall(r"is(\d{4})\.", "".join(prompt[-self.recalls :]))
        limit = asked.body.get("max_tokens") or asked.body["options"]["num_predict"]
        words = [f"{word} " for word in [*codes, *(f"word{n}" for n in range(limit))][:limit]]
        first_at = asked.at + (len(prompt) - cached) / self.reads
        headers = {} if asked.path == "/api/chat" else {"Content-Type": "text/event-stream"}
        return Raw(self._stream(asked.path, words, len(prompt), first_at), headers=headers)

    def _stream(self, path, words, read, first_at):
        piece, ending, frame = _PROTOCOLS[path]
        for index, word in enumerate(words):
            time.sleep(max(0, first_at + index / self.writes - time.monotonic()))
            events = [piece(word), *(ending(read, len(words)) if index == len(words) - 1 else ())]
            yield "".join(frame.format(json.dumps(event)) for event in events).encode()


_PROTOCOLS = {
    "/api/chat": (
        lambda word: {"message": {"content": word}},
        lambda read, wrote: [{"done": True, "done_reason": "length", "prompt_eval_count": read, "eval_count": wrote}],
        "{}\n",
    ),
    "/v1/chat/completions": (
        lambda word: {"choices": [{"delta": {"content": word}}]},
        lambda read, wrote: [
            {"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": read, "completion_tokens": wrote}}
        ],
        "data: {}\n\n",
    ),
    "/v1/messages": (
        lambda word: {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}},
        lambda read, wrote: [
            {"type": "message_delta", "usage": {"input_tokens": read, "output_tokens": wrote}},
            {"type": "message_stop"},
        ],
        "data: {}\n\n",
    ),
}


if __name__ == "__main__":
    server = MeteredServer(*map(float, sys.argv[1:]))
    print(server.url, flush=True)
    server.serve_forever()
