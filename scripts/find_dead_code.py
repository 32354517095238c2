"""Runs vulture with its settings from pyproject.toml, and counts a name that a Jinja template uses as used."""

import re
import sys
from pathlib import Path

from vulture import Vulture
from vulture.config import make_config

TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def main() -> int:
    config = make_config()
    vulture = Vulture(ignore_names=config["ignore_names"], ignore_decorators=config["ignore_decorators"])
    vulture.scavenge(config["paths"])
    for template in Path("merlin_site").rglob("*.j2"):
        for tag in TAG.findall(template.read_text(encoding="utf-8")):
            vulture.used_names.update(re.findall(r"\w+", tag))
    return int(vulture.report())


if __name__ == "__main__":
    sys.exit(main())
