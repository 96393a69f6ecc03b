"""A digest of everything that decides what a network computes: its weights, its settings and the user's code."""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import numpy as np
import torch
from torch import nn

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_BOOKKEEPING = {name for name in vars(nn.Module()) if name not in ("_parameters", "_buffers", "_modules")}
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")
_PLAIN = (bool, int, float, complex, str, bytes, type(None), slice, range, np.generic, torch.dtype)


def digest_network(net: nn.Module) -> str:
    """SHA-256 over tensors, attributes and, for classes that are not from an installed library, their code.

    A change to ``forward`` or to a constant that it reads therefore gives another digest, also in a notebook.
    """
    digest = hashlib.sha256()
    for part in _parts(net, {}):
        digest.update(part.encode(errors="replace") if isinstance(part, str) else part)
        digest.update(b"\0")
    return digest.hexdigest()


def _parts(value: object, seen: dict[int, object]) -> Iterator[str | memoryview]:
    if isinstance(value, _PLAIN):
        yield repr(value)
        return
    if id(value) in seen:
        yield "again"
        return
    seen[id(value)] = value
    yield type(value).__qualname__
    if isinstance(value, torch.Tensor):
        yield f"{value.dtype}{tuple(value.shape)}"
        yield value.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy().data
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}"
        yield memoryview(value.tobytes())
    elif isinstance(value, ModuleType | type | FunctionType) and not _is_users(value):
        yield getattr(value, "__qualname__", value.__name__)
    else:
        for member in _members(value):
            yield from _parts(member, seen)


def _members(value: object) -> Sequence[object]:
    """What ``value`` is made of, in a fixed order."""
    if isinstance(value, nn.Module):
        state = {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING}
        return [type(value), state, *(list(getattr(value, hooks).values()) for hooks in _HOOKS)]
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(repr(item) for item in value if isinstance(item, _PLAIN))
    if isinstance(value, type):
        return [value.__bases__, {name: item for name, item in vars(value).items() if _is_definition(name, item)}]
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *_outside_values(value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, SimpleNamespace) or _is_users(type(value)) or type(value).__name__ == "Namespace":
        return [getattr(value, "__dict__", None), type(value)]
    return []


def _outside_values(function: FunctionType) -> list[object]:
    """What a function reads from its closure, its module and the user's other modules."""
    names = _names(function.__code__)
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [item for item in used if isinstance(item, ModuleType) and _is_users(item)]
    used += [vars(module).get(name) for module in modules for name in names]
    # A list that it appends to is its log, which grows with every run.
    return [item for item in used if not (isinstance(item, list) and "append" in names)]


def _is_definition(name: str, item: object) -> bool:
    return isinstance(item, FunctionType) or not (name.startswith("__") or name == "_abc_impl")


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _is_users(thing: ModuleType | type | FunctionType) -> bool:
    """Whether it comes from a script, a notebook or a checkout, and not from Python, gazeprobe or a library."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    if name.partition(".")[0] in ("gazeprobe", *sys.stdlib_module_names) and name != "__main__":
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is None or not any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)
