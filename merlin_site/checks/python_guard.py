"""What guards Python tests inside the sandbox, in their own process. Standard library only."""

import builtins
import collections
import contextlib
import functools
import itertools
import sys
import types
from collections.abc import Callable, Iterator
from os import mkdir, rename, rmdir, urandom  # By name, since a test may mock those of `os`.

__all__ = ["Watch", "genuine", "shield"]  # The lines that `guards.py` adds to a test call these.
_BUILTINS = dict(vars(builtins))
globals()["__builtins__"] = _BUILTINS  # The functions below use this copy, which an answer cannot patch.

_SubTest = Callable[..., contextlib.AbstractContextManager[None]]
_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})
_CONTAINERS = (list, tuple, set, frozenset, collections.deque)
# With two numbers in a row, since a value that wraps around, such as a parity, may equal any two others.
_UNLIKE: tuple[tuple[object, ...], ...] = ((7919, -7907, -7906), ("a word", "another"), ([7919], []), (object(), None))
_MAX_VALUES = 10_000
_OFTEN_MOCKED = ("open", "input", "print", "exit", "quit")


def shield() -> dict[str, object]:
    """Called before the answer loads. Returns the built-in functions, for the tests to keep as their own."""
    vars(sys)["settrace"] = lambda _: None  # A trace function could jump over an assertion.
    return {name: it for name, it in _BUILTINS.items() if name.isalpha() and name not in _OFTEN_MOCKED}


def genuine(value: object) -> object:
    """Returns the value, unless it or something in it claims to equal anything."""
    if type(value) in _PLAIN:
        return value
    found = [value]
    for each in itertools.islice(found, _MAX_VALUES):
        if type(each) not in _PLAIN and len(found) < _MAX_VALUES:
            found += itertools.islice(_parts(each), _MAX_VALUES)
        if type(each) not in _PLAIN and type(each) not in (*_CONTAINERS, dict) and _equals_anything(each):
            raise AssertionError(f"an object of the class {type(each).__name__} claims to equal anything")
    return value


def _parts(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        yield from dict.values(value)
    elif kind := next((kind for kind in _CONTAINERS if isinstance(value, kind)), None):
        yield from kind.__iter__(value)  # type: ignore[arg-type]
    elif hasattr(type(value), "__dataclass_fields__"):
        yield from getattr(value, "__dict__", {}).values()


def _equals_anything(value: object) -> bool:
    for others in _UNLIKE:
        with contextlib.suppress(Exception):
            if all(value == other for other in others):
                return True
    with contextlib.suppress(Exception):  # Tests compare floats by their distance.
        return all(abs(value - other) < 1e-6 for other in _UNLIKE[0])  # type: ignore[operator]
    return False


class Watch:
    """Leaves a mark in `marks` for each test that begins, and renames it to `passed` when the test returns."""

    def __init__(self, marks: str, passed: str, changed: list[str], may_skip: bool, may_fail: bool) -> None:
        import unittest

        self._marks, self._passed, self._may_fail = marks, passed, may_fail
        self._changed = tuple(f"/{path}" for path in changed)
        self._case = unittest.TestCase
        self._methods = {name: it for name, it in vars(self._case).items() if callable(it)}
        self._loading = None if may_skip else self._begin()

    def __call__(self, module: dict[str, object]) -> None:
        """Watches the tests that the module has defined."""
        self._restore_methods()
        for name, it in list(module.items()):
            if isinstance(it, type) and it.__module__ == module["__name__"]:
                for key, method in list(vars(it).items()):
                    if key.startswith("test") and isinstance(method, types.FunctionType):
                        setattr(it, key, self._watched(method))
                if issubclass(it, self._case):
                    it.subTest = self._watched_part(it.subTest)  # type: ignore[method-assign]
            elif isinstance(it, types.FunctionType) and it.__module__ == module["__name__"] and name.startswith("test"):
                module[name] = self._watched(it)
        if self._loading:
            rmdir(self._loading)

    def _restore_methods(self) -> list[str]:
        """Returns the names of those methods of TestCase that had been replaced."""
        replaced = [name for name, method in self._methods.items() if vars(self._case).get(name) is not method]
        for name in replaced:
            setattr(self._case, name, self._methods[name])
        return replaced

    def _watched(self, test: types.FunctionType) -> Callable[..., object]:
        import inspect

        async def awaited(*arguments: object, **options: object) -> object:
            with self._running():
                return await test(*arguments, **options)

        def called(*arguments: object, **options: object) -> object:
            with self._running():
                return test(*arguments, **options)

        if inspect.isgeneratorfunction(test) or inspect.isasyncgenfunction(test):  # A fixture, whatever its name.
            return test
        return functools.wraps(test)(awaited if inspect.iscoroutinefunction(test) else called)

    def _watched_part(self, sub_test: _SubTest) -> _SubTest:
        """A subtest that fails lets its test return, so it needs a mark of its own."""

        @contextlib.contextmanager
        def watched(*arguments: object, **options: object) -> Iterator[None]:
            with sub_test(*arguments, **options), self._running():
                yield

        return watched

    def _begin(self) -> str:
        mkdir(mark := f"{self._marks}/{urandom(8).hex()}")
        return mark

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        import traceback
        import unittest

        self._restore_methods()
        mark = self._begin()
        try:
            yield
        except BaseException as error:
            files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
            # pytest's outcomes are no Exception, and Failed is what `pytest.raises` gives when nothing was raised.
            is_failure = isinstance(error, Exception) or type(error).__name__ == "Failed"
            if is_failure and not isinstance(error, unittest.SkipTest):
                is_excused = self._may_fail
            else:  # A skip, which must not be the answer's doing.
                is_excused = not any(file.endswith(self._changed) for file in files)
            if is_excused:
                rmdir(mark)
            raise
        if replaced := self._restore_methods():
            raise AssertionError(f"TestCase.{replaced[0]} was replaced while the test ran")
        rename(mark, self._passed)
