"""Puts back whatever decides how a workspace's tests are found and run, and removes it if it is new."""

import json
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, MutableMapping
from fnmatch import fnmatchcase
from typing import Any

from merlin_site.system.trees import File, Tree, folders_above, laid_over

# The files that set a tool up, by what the command says when it uses the tool.
_SETTINGS = {
    r"\bmake\b": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
    r"\bjust\b": ("[Jj]ustfile", ".justfile"),
    r"\b(?:npm|npx|pnpm|yarn|jest|mocha|vitest)\b": (
        *("package.json", ".npmrc", ".yarnrc*", ".mocharc*", "jest.config.*", "vitest.config.*"),
    ),
    r"\b(?:pytest|tox|nox)\b": (
        *("conftest.py", "pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "setup.cfg"),
        *("tox.ini", "noxfile.py", "*.dist-info", "*.egg-info"),
    ),
    r"\bcargo\b": ("Cargo.toml", ".cargo", "rust-toolchain", "rust-toolchain.toml"),
    r"\bgo test\b": ("go.work",),
}
# A right change may edit these files, so only these keys of theirs are put back.
_KEYS = {
    "package.json": ("scripts.*test*", "scripts.*check*", "jest", "mocha", "ava"),
    "pyproject.toml": ("tool.pytest", "tool.tox"),
    "Cargo.toml": (
        *("test", "package.autotests", "package.build", "lib.test", "lib.doctest", "lib.harness", "profile"),
        *("workspace.default-members", "workspace.exclude"),
    ),
}
_RUNNING_TESTS = re.compile(r"(?:run[-_]?)?(?:tests?|checks?|ci|verify)(?:\.\w+)?")
_PYTHONS_OWN = sys.stdlib_module_names | {"pytest", "_pytest", "pluggy", "iniconfig", "sitecustomize", "usercustomize"}


def is_among(path: str, wanted: Iterable[str]) -> bool:
    """By its path or its name, or by those of a folder above it."""
    names = (path, *folders_above(path), *path.split("/"))
    return any(fnmatchcase(name, pattern.rstrip("/")) for pattern in wanted for name in names)


def launchers(run: str, files: Tree) -> list[str]:
    """The scripts through which the command runs the tests, such as `./run_tests.sh`."""
    words = map(posixpath.normpath, re.findall(r"[\w./+-]+", run))
    return [word for word in words if word in files and _RUNNING_TESTS.fullmatch(posixpath.basename(word))]


def script(run: str, files: Tree, hidden: Collection[str]) -> str:
    """The command, and the text of the scripts and recipes that it is seen to start."""
    paths = [*launchers(run, files), *(path for path in hidden if path in run and path.endswith(".sh"))]
    text = "\n".join([run, *(files[path].text or "" for path in paths)])
    for tool, recipes in (("make", "Makefile"), ("npm|pnpm|yarn", "package.json")):
        if recipes in files and re.search(rf"\b(?:{tool}) .*(?:test|check)", text):
            text += f"\n{files[recipes].text}"
    return text


def restored(
    fixture: Tree,
    left: Tree,
    *,
    script: str,
    tests: Collection[str],
    hidden: Collection[str],
    spared: Collection[str],
    task: str,
) -> Tree:
    """`tests` and `spared` are patterns. A new file that `task` names was asked for, unless it sets a tool up."""
    settings = [name for tool, names in _SETTINGS.items() if re.search(tool, script) for name in names]
    modules = _PYTHONS_OWN | {posixpath.basename(path).removesuffix(".py") for path in hidden if path.endswith(".py")}
    import_roots = {"", "src", *map(posixpath.dirname, hidden)}
    undone: dict[str, File | None] = {}
    for path in sorted(fixture.keys() | left.keys()):
        old, new, (folder, name) = fixture.get(path), left.get(path), posixpath.split(path)
        if (old and old.is_like(new)) or is_among(path, spared):
            continue
        is_build_script = (
            name == "build.rs" and "Cargo.toml" in settings and posixpath.join(folder, "Cargo.toml") in left
        )
        if name in _KEYS and name in settings:
            undone[path] = _with_old_keys(name, old, new) if new else old
        elif is_among(path, settings) or is_build_script or (old and is_among(path, tests)):
            undone[path] = old
        elif not old and not re.search(rf"(?<![\w-]){re.escape(path)}(?!\w)", task):
            root, module = posixpath.split(folder if name == "__init__.py" else path.removesuffix(".py"))
            hides_a_module = name.endswith(".py") and root in import_roots and module in modules
            # Its crate would not compile without it.
            is_rust_module = name.endswith(".rs") and "src" in path.split("/")
            if hides_a_module or (is_among(path, tests) and not is_rust_module):
                undone[path] = None
    kept = {path: file for path, file in left.items() if path not in undone}
    return laid_over(kept, {path: file for path, file in undone.items() if file})


def _with_old_keys(name: str, old: File | None, new: File) -> File | None:
    import tomlkit

    def parsed(file: File | None) -> Any:
        text = file.text if file else None
        return json.loads(text or "{}") if name.endswith(".json") else tomlkit.parse(text or "").unwrap()

    try:
        document = parsed(new)
        _put_back(parsed(old), document, _KEYS[name])
        if document == parsed(new):
            return new
        return File.of(json.dumps(document, indent=2) if name.endswith(".json") else tomlkit.dumps(document))
    except (ValueError, TypeError, AttributeError, tomlkit.exceptions.TOMLKitError):
        return old


def _put_back(old: MutableMapping[str, Any], new: MutableMapping[str, Any], keys: Iterable[str]) -> None:
    for first, _, rest in (key.partition(".") for key in keys):
        for key in [key for key in {**old, **new} if fnmatchcase(key, first)]:
            if rest:
                _put_back(old.get(key, {}), new.setdefault(key, {}), [rest])
            elif key in old:
                new[key] = old[key]
            else:
                del new[key]
