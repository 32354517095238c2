"""Lists the package's public Python names, and says which of a listing no longer hold.

A line of the listing is `module`, `module:name`, or `module:name(parameters)`, where `...` stands for a default.
"""

import ast
import enum
import functools
import importlib
import inspect
import pkgutil
from inspect import Parameter

import click

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
GATHERING = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def listing(package):
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    for module_name in [package.__name__, *(info.name for info in found if "._" not in info.name)]:
        module = importlib.import_module(module_name)
        yield module_name
        body = ast.parse(inspect.getsource(module)).body
        classes = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
        for name in _public([*_defined(body), *getattr(module, "__all__", [])]):
            if not hasattr(module, name):
                continue  # A name that is only annotated has no value to import.
            yield f"{module_name}:{name}{_parameters(module, name)}"
            if name in classes:
                owner = getattr(module, name)
                inherited = [member for base in _own_bases(owner) for member in _members(base)]
                for member in _public(inherited):
                    yield f"{module_name}:{name}.{member}{_parameters(owner, member)}"


def broken(line):
    """Why a program that relies on this line would fail today, or None."""
    module_name, _, rest = line.partition(":")
    path, is_called, parameters = rest.partition("(")
    *owners, name = path.split(".")
    try:
        owner = importlib.import_module(module_name)
        for each in owners:
            owner = getattr(owner, each)
    except (ImportError, AttributeError) as error:
        return str(error)
    if not name:
        return None
    if not hasattr(owner, name):
        is_field = owners and any(name in _members(base) for base in _own_bases(owner))
        return None if is_field else "it is gone"
    if not is_called:
        return "it has become a method" if owners and inspect.isfunction(getattr(owner, name)) else None
    if not callable(getattr(owner, name)):
        return "it can no longer be called"
    return _refusal(inspect.signature(eval(f"lambda {parameters[:-1]}: None")), _signature(owner, name))


def _refusal(old, new):
    """Tries the old calls on the new signature: the shortest, the one by position, and the one by keyword."""
    kept = [each for each in old.parameters.values() if each.kind not in GATHERING]
    required = [each for each in kept if each.default is Parameter.empty]
    for given, by_position in ((required, POSITIONAL), (kept, POSITIONAL), (kept, [Parameter.POSITIONAL_ONLY])):
        args = [each.name for each in given if each.kind in by_position]
        try:
            bound = new.bind(*args, **{each.name: each.name for each in given if each.name not in args})
        except TypeError as error:
            return str(error)
        for name, value in bound.arguments.items():
            if new.parameters[name].kind is Parameter.POSITIONAL_OR_KEYWORD and value != name:
                return f"{name} has taken the place of {value}"
    kinds = {each.kind for each in new.parameters.values()}
    lost = [each.name for each in old.parameters.values() if each.kind in GATHERING and each.kind not in kinds]
    return f"{lost[0]} is gone" if lost else None


def _signature(owner, name):
    """The signature as a caller sees it, which leaves out a method's `self`."""
    signature = inspect.signature(getattr(owner, name))
    if inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, name)):
        return signature.replace(parameters=list(signature.parameters.values())[1:])
    return signature


def _parameters(owner, name):
    value = getattr(owner, name, None)
    is_ours = str(getattr(value, "__module__", "")).startswith("merlin_site")
    if not is_ours or not callable(value) or isinstance(value, click.Command | enum.EnumType):
        return ""
    if getattr(value, "_is_protocol", False):
        return ""
    try:
        signature = _signature(owner, name)
    except ValueError:  # An exception that keeps the built-in constructor has no signature.
        return ""
    bare = [
        Parameter(each.name, each.kind, default=Parameter.empty if each.default is Parameter.empty else ...)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=...")


def _own_bases(cls):
    package = cls.__module__.partition(".")[0]
    return [base for base in getattr(cls, "__mro__", ()) if base.__module__.partition(".")[0] == package]


@functools.cache
def _members(cls):
    """What a class's body defines, and what its methods assign to `self`."""
    (definition,) = ast.parse(inspect.getsource(cls)).body
    stored = [
        node for node in ast.walk(definition) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    ]
    return [*_defined(definition.body), *(node.attr for node in stored if getattr(node.value, "id", "") == "self")]


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from (n.id for n in ast.walk(target) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def _public(names):
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]
