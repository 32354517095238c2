"""The program that runs inside the sandbox: it loads an answer's code from its blocks, then runs the tests.

Even parsing a model's code can crash an interpreter, so that happens here too. Standard library only.
"""

import ast
import atexit
import builtins
import os
import sys
import types

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BUILTINS = frozenset(vars(builtins))
_STREAMS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}

Namespace = dict[str, object]


class WrongAnswerError(Exception):
    """The answer fails; the message is the reason."""


class BrokenCheckError(Exception):
    """The suite is at fault, whatever the answer."""


def run_tests(
    blocks: list[str],
    preamble: str,
    tests: str,
    names: Namespace,
    prompt: str,
    guard: types.CodeType | str = "",
    guarded: str = "",
) -> None:
    """`guarded` is `tests` with calls to the `genuine` of `guard`, on the same lines. `guard` may set `kept`."""
    exec(guard, guards := dict[str, object](kept={}))
    namespace = _module("solution", [*blocks, preamble, tests])
    tested = _free_names(ast.parse(tests))
    blocks = [_tidied(block, preamble, tested) for block in blocks]
    if _parsed(preamble) or not blocks:  # Otherwise it is an open `def`, which only a bare body completes.
        _execute(preamble, "preamble", namespace, "The preamble failed", BrokenCheckError)
    if blocks:
        defining = [at for at, block in enumerate(blocks) if _defines(block, tested)]
        fallback = max(range(len(blocks)), key=lambda at: ("def " in blocks[at], _compiles(blocks[at]), at))
        _load(blocks, defining[-1] if defining else fallback, tested, namespace, "The code did not load")
    if hidden := _hidden_builtins(namespace, tested, f"{prompt}\n{preamble}"):
        namespace = {name: value for name, value in namespace.items() if name not in hidden}
    namespace.update(guards["kept"] | namespace)  # type: ignore[operator]
    namespace.update(names, _genuine=guards.get("genuine"))
    _execute(tests, "tests", namespace, "The tests failed", run_as=guarded)


def _hidden_builtins(namespace: Namespace, tested: set[str], asked: str) -> set[str]:
    """Those that the tests use and the answer has replaced unasked, as by an `abs` that always gives 0."""
    defined = tested & namespace.keys()
    if defined <= _BUILTINS:  # The tests use nothing else of the answer's, so these are the task.
        return set()
    return {name for name in defined & _BUILTINS if f"{name}(" not in asked and f"`{name}`" not in asked}


def run_program(blocks: list[str], has_input: bool) -> None:
    def rank(at: int) -> tuple[bool, bool, int]:
        reads = has_input and ("input(" in blocks[at] or "stdin" in blocks[at])
        return "print(" in blocks[at] or "stdout" in blocks[at], reads, at

    blocks = [_tidied(block, "", set()) for block in blocks]
    try:
        _load(blocks, max(range(len(blocks)), key=rank), set(), _module("__main__", blocks), "The program failed")
    except WrongAnswerError as error:
        if not (isinstance(error.__cause__, SystemExit) and error.__cause__.code in (None, 0)):
            raise
    _wind_up()


def _wind_up() -> None:
    """As the interpreter does at its exit: ends idle pools, waits for threads, and calls what `atexit` holds."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()


def _open_standard_streams() -> None:
    """Makes /dev/stdin and its like open. They lead through /proc to files that the sandbox keeps closed."""
    real_open = builtins.open

    def open_stream(file: object, *arguments: object, **options: object) -> object:
        if isinstance(file, str) and file in _STREAMS:
            file = os.dup(_STREAMS[file])
        return real_open(file, *arguments, **options)  # type: ignore[call-overload]

    builtins.open = open_stream  # type: ignore[assignment]


def _module(name: str, sources: list[str]) -> Namespace:
    if any("random" in source for source in sources):
        import random

        random.seed(0)  # The same answer must get the same verdict.
    if any("multiprocessing" in source for source in sources):
        _allow_thread_pools()
    sys.modules[name] = module = types.ModuleType(name)
    module.__file__ = "main.py"
    return vars(module)


def _allow_thread_pools() -> None:
    """A ThreadPool takes a lock in shared memory, which the sandbox refuses. In one process, any lock will do."""
    import multiprocessing.context
    import threading

    try:
        multiprocessing.Lock()
    except OSError:
        multiprocessing.context.BaseContext.Lock = lambda self: threading.Lock()  # type: ignore[method-assign,assignment,return-value]


def _load(blocks: list[str], main: int, tested: set[str], namespace: Namespace, failure: str) -> None:
    """Runs the main block. The others lend their imports, constants and definitions, but not their examples."""
    lent = [(at, node) for at, block in enumerate(blocks) if at != main for node in _supporting(block, tested)]
    for _, node in lent:
        _try(node, namespace, failure)
    solution, usage = _split_off_usage(blocks[main], tested)
    _execute(solution, "answer", namespace, failure)
    for node in usage:
        _try_example(node, namespace, failure)
    for at, node in lent:
        if at > main and isinstance(node, _DEFINITIONS):
            _try(node, namespace, failure)


def _split_off_usage(block: str, tested: set[str]) -> tuple[str, list[ast.stmt]]:
    """The source through its last definition of a tested name, and the statements after that."""

    def defines(node: ast.stmt) -> bool:
        return bool(({node.name} if isinstance(node, _DEFINITIONS) else _names(node, ast.Store) - _BUILTINS) & tested)

    tree = _parsed(block)
    ends = [node.end_lineno or 0 for node in tree.body if defines(node)] if tree else []
    usage = [node for node in tree.body if node.lineno > ends[-1]] if tree and ends else []
    if not usage or not _compiles(solution := "\n".join(block.split("\n")[: ends[-1]])):
        return block, []
    return solution, usage


def _supporting(block: str, tested: set[str]) -> list[ast.stmt]:
    def supports(node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            used = _names(node, ast.Load) - _BUILTINS
            return not (used & tested or "input" in _names(node, ast.Load) or _names(node, ast.Store) & _BUILTINS)
        return isinstance(node, (*_DEFINITIONS, ast.Import, ast.ImportFrom))

    tree = _parsed(block)
    return [node for node in tree.body if supports(node)] if tree else []


def _try_example(node: ast.stmt, namespace: Namespace, failure: str) -> None:
    """An example's `sum = total([1, 2])` must not hide the built-in from the solution and the tests."""
    hidden = (_names(node, ast.Store) & _BUILTINS) - namespace.keys()
    _try(node, namespace, failure)
    for name in hidden:
        namespace.pop(name, None)


def _try(node: ast.stmt, namespace: Namespace, failure: str) -> None:
    try:
        flags = getattr(namespace.get("annotations"), "compiler_flag", 0)  # From `__future__`.
        exec(compile(ast.Module([node], []), "<aside>", "exec", flags), namespace)
    except MemoryError:
        raise
    except SystemExit as error:
        raise WrongAnswerError(f"{failure}: it called exit({error.code!r})") from error
    except Exception:  # An example may ask for input, or use a file or module that exists only in the model's mind.
        return


def _execute(
    source: str,
    name: str,
    namespace: Namespace,
    failure: str,
    blame: type[Exception] = WrongAnswerError,
    run_as: str = "",
) -> None:
    try:
        exec(compile(run_as or source, f"<{name}>", "exec"), namespace)
    except MemoryError:
        raise
    except BaseException as error:
        said = f"it called exit({error.code!r})" if isinstance(error, SystemExit) else _described(error)
        raise blame(f"{failure}: {said}{_place(error, source, name)}") from error


def _described(error: BaseException) -> str:
    message = _cut(str(error), 150)
    if isinstance(error, AssertionError) and message:
        return message
    return type(error).__name__ + (f": {message}" if message else "")


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def _place(error: BaseException, source: str, name: str) -> str:
    """The innermost line of `source` that led to the error."""
    line, frame = 0, error.__traceback__
    while frame:
        line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == f"<{name}>" else line
        frame = frame.tb_next
    text = "".join(source.split("\n")[line - 1 : line]).strip()
    return f", at line {line}: {_cut(text, 120)}" if line else ""


def _tidied(block: str, preamble: str, tested: set[str]) -> str:
    """The block as a module: joined to the preamble if it is a bare body, and without prose around it."""
    if _compiles(block):
        return block
    import textwrap

    flush = textwrap.dedent(block)
    if preamble and not _defines(flush, tested):
        for body in (block, textwrap.indent(flush, "    "), "    " + block):
            if _compiles(joined := f"{preamble.rstrip()}\n{body}"):
                return joined
    return flush if _compiles(flush) else _without_prose(flush) or block


def _without_prose(block: str) -> str | None:
    """Unfenced code: drops the sentences, or else everything from the first sentence after the last definition."""
    lines = block.split("\n")
    prose = {at for at, line in enumerate(lines) if _is_prose(line)}
    last_definition = max((at for at, line in enumerate(lines) if line.startswith(("def ", "class "))), default=0)
    for end in (len(lines), min((at for at in prose if at > last_definition), default=0)):
        code = "\n".join(line for at, line in enumerate(lines[:end]) if at not in prose)
        if code.strip() and _compiles(code):
            return code
    return None


def _is_prose(line: str) -> bool:
    """A list item or a tag; or it starts as a sentence does, which few statements do, and is no statement."""
    import keyword
    import re

    if re.match(r"(?:[-*•]|\d+\.) |(?:\[/?[A-Z]+\]|</?\w+>)\s*$", line):
        return True
    words = re.match(r"([a-z']+),? [a-z]", line)
    starts = line.lstrip("*")[:1].isupper() or line.startswith("`") or bool(words and not keyword.iskeyword(words[1]))
    return starts and "=" not in line.split()[1:2] and not _parsed(line) and not line.endswith(("(", "[", "{"))


def _defines(block: str, tested: set[str]) -> bool:
    """By its text, so that a broken last definition still counts as the last."""
    for line in block.split("\n"):
        words = line.removeprefix("async ").replace("(", " ( ").replace(":", " : ").replace("=", " = ").split()
        if line[:1].isspace() or len(words) < 2:
            continue
        if words[0] in ("def", "class") and words[1] in tested:
            return True
        if words[0] in tested and words[0] not in _BUILTINS and words[1] in ("=", ":"):
            return True
    return False


def _free_names(tests: ast.Module) -> set[str]:
    """The names that the tests use without defining them."""
    own = {node.name for node in ast.walk(tests) if isinstance(node, _DEFINITIONS)}
    own |= {node.arg for node in ast.walk(tests) if isinstance(node, ast.arg)}
    return _names(tests, ast.Load) - _names(tests, ast.Store) - own


def _names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)}


def _parsed(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _compiles(source: str) -> bool:
    try:
        compile(source, "<answer>", "exec")
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


if __name__ == "__main__":
    job = globals().pop("JOB")
    _open_standard_streams()
    (run_tests if "tests" in job else run_program)(**job)
