"""The files of a new benchmark repository, and writing them without overwriting any."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from merlin_site.errors import UserError
from merlin_site.system.files import bundled, write_atomically

FIRST_MODEL = "llama3.2:3b"
"""For a machine that has no model yet: small, and able to call tools, which the gate asks for."""
LAUNCHER = "scripts/merlin"
_TEMPLATES = {
    "fledge.toml": "fledge.toml.j2",
    "suites/example.toml": "example.toml",
    LAUNCHER: "merlin.sh.j2",
    "README.md": "README.md.j2",
    ".gitignore": "gitignore",
}
_STYLES = "docs/assets/extra.css"
"""The only file of the site that is copied, since a copy would keep every upgrade of that file out."""
_ONLY_FOR_MERLIN = ".github/workflows/ci.yml"


def render(template: str, **values: object) -> str:
    jinja = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    jinja.filters.update(toml=lambda value: json.dumps(value, ensure_ascii=False), shell=shlex.quote)
    return jinja.get_template(template).render(values)


def contents(models: Sequence[str], source: str) -> dict[str, bytes]:
    files = {
        path: render(template, models=models or [FIRST_MODEL], source=source).encode()
        for path, template in _TEMPLATES.items()
    }
    files[f"site_src/{_STYLES}"] = (bundled("site_src") / _STYLES).read_bytes()
    folder = bundled(".github")
    found = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith("."))
    files |= {file.relative_to(folder.parent).as_posix(): file.read_bytes() for file in found}
    del files[_ONLY_FOR_MERLIN]
    return files


def lay_out(root: Path, files: dict[str, bytes]) -> list[str]:
    """Returns the paths that were there already, and are left as they were."""
    for folder in sorted({root / parent for path in files for parent in Path(path).parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise UserError(f"{folder}: not a folder, but one belongs here; move it, or choose another DIR")
    kept = [path for path in files if os.path.lexists(root / path)]
    for path, data in files.items():
        if path not in kept:
            write_atomically(root / path, data)
    if LAUNCHER not in kept:
        (root / LAUNCHER).chmod(0o755)
    return kept
