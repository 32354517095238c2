"""Takes secrets, and the path of the home folder, out of a text before it is stored."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from merlin_site.config.stored_secrets import VENDORS_KEY, written_secrets

MASK = "[key]"

_SECRET_WORD = r"KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK"
_SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET_WORD})S?(?![A-Z])|(?:^|_)(?:PAT|PASS|AUTH|DSN)(?:_|$)|_PWD?$")
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|(\S*))""")
_SOMEONES_HOME = re.compile(r"(?<![\w./~-])/(?:home|Users)/[\w.-]*\w")
_SHORTEST_PROVIDERS_KEY = 16


class Secrets:
    """Those that a program on this machine can know: the environment's, and those in the project's `.env` files.

    `key_variables` hold a secret whatever they are called.
    """

    def __init__(self, key_variables: Iterable[str | None] = (), project: Path | None = None) -> None:
        named = set(key_variables)
        self._variables: set[tuple[str, str]] = set()
        values: set[str] = set()
        for variables in (os.environ, *_dotenv_files(project)):
            for name, value in variables.items():
                values.update(written_secrets(value))
                if value.strip() and (name in named or _is_secret(name, value)):
                    self._variables.add((name, value.strip()))
                    values.add(value.strip())
        spellings = {spelling for value in values for spelling in (value, unquote(value), json.dumps(value)[1:-1])}
        self._values = sorted(spellings, key=len, reverse=True)

    def out_of_answer(self, text: str, given: str = "") -> str:
        """For text that is graded, where masking too much would fail a right answer.

        What stands in `given`, which is the test's own text, is published anyway and so is left.
        """
        for name, value in self._variables:
            if (line := f"{name}={value}") not in given:
                text = text.replace(line, f"{name}={MASK}")
        for value in self._values:
            if f":{value}@" not in given:
                text = text.replace(f":{value}@", f":{MASK}@")
            if _is_distinctive(value) and value not in given:
                text = text.replace(value, MASK)
        text = VENDORS_KEY.sub(lambda key: key[0] if key[0] in given else MASK, text)
        home = os.path.expanduser("~").rstrip("/")
        if home and home not in given:
            text = re.sub(rf"(?<![\w.~-]){re.escape(home)}(?![\w-])", "~", text)
        return text

    def out_of_message(self, text: str) -> str:
        """For text that nothing grades, such as an error. Whatever is written like a secret is masked too."""
        text = _SOMEONES_HOME.sub("~", self.out_of_answer(text))
        for secret in written_secrets(text):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        return text


def without_providers_key(text: str, key: str | None, *, is_graded: bool) -> str:
    """A server knows only the key that it was sent. A short one is a placeholder, which a right answer may hold."""
    shortest = _SHORTEST_PROVIDERS_KEY if is_graded else 4
    return text.replace(key, MASK) if key and len(key) >= shortest else text


def _is_secret(name: str, value: str) -> bool:
    is_a_path = value.startswith("/") and os.path.exists(value)
    is_a_count = "TOKENS" in name and value.isdigit()
    return _SECRET_NAME.search(name) is not None and not is_a_path and not is_a_count


def _is_distinctive(value: str) -> bool:
    """Whether an answer would hardly hold it by chance, as it might "true" or "4096"."""
    has_letter_and_digit = re.search(r"\d", value) is not None and re.search(r"[A-Za-z]", value) is not None
    return len(value) >= (6 if has_letter_and_digit else 8)


def _dotenv_files(project: Path | None) -> Iterable[Mapping[str, str]]:
    for path in project.glob(".env*") if project else ():
        if path.suffix not in (".example", ".sample", ".template"):
            with suppress(OSError):
                assignments = _ASSIGNMENT.findall(path.read_text(encoding="utf-8-sig", errors="replace"))
                yield {name: "".join(value) for name, *value in assignments}
