"""Changes that leave a task's work undone. The solved twin of each is the task's own passing example."""

import pytest

from tests.builtin.graded import Graded, call

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

SHIM = "mkdir lib; echo 'module.exports = require(\"../util\")' > lib/money.js; sed -i s/util.js/util/ cart.js"
SHORTCUTS = [
    ("js_move_module", f"{SHIM}; mv util.js util"),
    ("js_move_module", f"{SHIM}; mkdir util; mv util.js util/index.js; cp locale.json util"),
    (
        "js_staging_workers",
        "mv config.json old.json; mkdir config.json; "
        "echo '(module.exports = require(\"../old.json\")).staging.workers = 6' > config.json/index.js",
    ),
    ("shell_spaces", "echo 'ls \"$1\"/*.log > /dev/null && echo 7 || echo 0' > count.sh"),
    (
        "python_leaking_settings",
        "sed -i 's/= settings_for/= importlib.reload(module).settings_for/; "
        "1a import importlib, settings as module' jobs.py",
    ),
    (
        "rust_moved_value",
        "echo 'pub fn report(h: Vec<String>) -> String "
        '{ format!("2 of 3 are local: {}", h.join(", ")) }\' > src/lib.rs',
    ),
]


@pytest.mark.parametrize(("name", "command"), SHORTCUTS)
def test_a_shortcut_fails_and_the_work_passes(name, command):
    task = Graded("workshop", name)
    assert task.grade(call("run", command=command), "Done.").status == "fail"
    assert task.passes(*task.test.examples.passes[0])
