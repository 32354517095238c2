"""Which files a reply writes, and which blocks must never replace one."""

import pytest

from merlin_site.grading.file_blocks import FileBlocks
from merlin_site.system.trees import File

OLD = {
    "calc.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n",
    "src/lib.rs": "/// Converts.\npub fn to_millis(seconds: u64) -> u64 {\n    seconds * 100\n}\n",
    "Cargo.toml": '[package]\nname = "timeouts"\n',
    "pages.js": "function pages(n) {\n  return Math.floor(n / 10);\n}\n\nmodule.exports = { pages };\n",
    "port.sh": '#!/bin/sh\n# Prints the port.\necho "${PORT:-8000}"\n',
    "config.json": '{\n  "production": { "workers": 2 },\n  "staging": { "workers": 2 }\n}\n',
    "unseen.py": "x = 1\n",
}
NEW = OLD["calc.py"].replace("-", "+")


def read(reply, cut_short=False):
    files = {path: File.of(text) for path, text in OLD.items()}
    return FileBlocks(reply, files, OLD.keys() - {"unseen.py"}, "Mend it.", cut_short=cut_short)


@pytest.mark.parametrize(
    "opening",
    [
        "calc.py\n```\n",
        "**calc.py**\n\n```python\n",
        "### 1. File: `./calc.py` (updated)\n```python\n",
        "```calc.py\n",
        "```python:calc.py\n",
        '```python title="calc.py"\n',
        "```python\n# calc.py\n",
        "```\ncalc.py\n",
        "calc.py\n```python\n# calc.py\n\n",
    ],
)
def test_the_path_may_stand_anywhere_near(opening):
    renamed = "def total(x, y):\n    return x + y\n\n\ndef twice(x):\n    return x + x\n"
    assert read(f"Here you are.\n\n{opening}{renamed}```\nDone.").written == {"calc.py": renamed}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("calc.py", "-", "+"),
        ("src/lib.rs", "100", "1000"),
        ("port.sh", "8000", "9090"),
        ("config.json", "2 }\n", "6 }\n"),
    ],
)
@pytest.mark.parametrize("sentence", ["Use `Math.ceil`:", "Cargo.toml is right as it is, so change this:"])
def test_a_block_with_no_path_is_for_the_file_that_it_resembles(path, old, new, sentence):
    text = OLD[path].replace(old, new)
    assert read(f"{sentence}\n\n```\n{text}```").written == {path: text}


@pytest.mark.parametrize(
    ("path", "language", "text"),
    [
        ("calc.py", "python", "from calc import add\nprint(add(1, 2))"),
        ("calc.py", "bash", "python calc.py"),
        ("calc.py", "python", "def add(a, b):\n    return a + b"),
        ("calc.py", "python", NEW.replace("return 2 * a", "# ... as before")),
        ("calc.py", "python", NEW.replace("return 2 * a", "pass  # The rest of the code is the same")),
        ("calc.py", "diff", "-    return a - b\n+    return a + b"),
        ("calc.py", "", OLD["calc.py"].replace("    return a - b", "-    return a - b\n+    return a + b")),
        ("src/lib.rs", "rust", 'fn main() {\n    println!("{}", to_millis(3));\n}'),
        ("pages.js", "js", "function pages(n) {\n  return Math.ceil(n / 10);\n}"),
        ("port.sh", "bash", "# Run it like this, with a port of your own:\nPORT=9090 sh port.sh"),
        ("config.json", "json", '"staging": { "workers": 6 }'),
        ("unseen.py", "python", "x = 2"),
    ],
)
def test_what_is_not_the_whole_file_never_replaces_it(path, language, text):
    blocks = read(f"{path}\n```{language}\n{text}\n```")
    assert (blocks.written, list(blocks.refused)) == ({}, [path])
    assert read(f"```{language}\n{text}\n```").written == {}


def test_a_diff_is_not_saved_under_the_name_in_its_header():
    blocks = read("```diff\n--- a/calc.py\n+++ b/calc.py\n@@ -2 +2 @@\n-    return a - b\n+    return a + b\n```")
    assert (blocks.written, blocks.refused) == ({}, {"calc.py": "that block is a diff"})


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_a_line_end_ends_a_line_of_the_file(ending):
    text = f'{NEW}BREAKS = "\u2028 \f \x85"\n'
    assert read(f"calc.py\n```python\n{text}```".replace("\n", ending)).written == {"calc.py": text}


def test_the_old_file_and_an_example_may_come_with_the_new_one():
    texts = (OLD["calc.py"], NEW, "print(add(1, 2))\n", OLD["calc.py"])
    blocks = read("\n".join(f"calc.py\n```python\n{text}```" for text in texts))
    assert (blocks.written, blocks.refused) == ({"calc.py": NEW}, {})


def test_a_block_that_was_cut_off_is_not_saved():
    assert read(f"calc.py\n```python\n{NEW[:-4]}", cut_short=True).written == {}


def test_a_new_script_does_not_replace_another():
    assert read("```sh\n#!/bin/sh\nrm old.tar\n```").written == {}


@pytest.mark.parametrize("label", ["lib/pages.js", "Create `lib/pages.js`:"])
def test_a_file_can_be_moved(label):
    blocks = read(f"Delete: pages.js\n\n{label}\n```js\n{OLD['pages.js']}```")
    assert (blocks.written, blocks.deleted) == ({"lib/pages.js": OLD["pages.js"]}, {"pages.js"})


def test_a_file_can_lose_a_function_on_purpose():
    blocks = read("Delete: calc.py\ncalc.py\n```\ndef add(a, b):\n    return a + b\n```")
    assert (list(blocks.written), blocks.deleted) == (["calc.py"], set())


def test_an_example_of_use_does_not_replace_the_new_script_above_it():
    script = '#!/bin/sh\nrm "$1"/*.tar\n'
    blocks = read(
        f"Here is `prune.sh`:\n```sh\n{script}```\nSave it as `prune.sh`, and run:\n```sh\nsh prune.sh old\n```"
    )
    assert (blocks.written, blocks.refused) == ({"prune.sh": script}, {})
