"""From what people write to a Config, or to one line that says what to mend."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from commoncause.config import sweep
from commoncause.config.schema import Config
from commoncause.core.errors import UserError


def resolve(raw: Mapping[str, Any]) -> Config:
    return sweep.resolve(raw, _validate)


def _validate(raw: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0])) from None


def load(paths: Iterable[str | Path]) -> Config:
    """The files laid over one another as Snakemake does: mappings merge, the rest is replaced."""
    raw: dict[str, Any] = {}
    for path in paths:
        raw = merge(raw, read_file(path))
    return resolve(raw)


def check_arguments(arguments: list[str]) -> None:
    """Refuse command lines that Snakemake would misread, or answer with a traceback."""
    option, seen = "", set()
    for argument in arguments:
        if argument.startswith("-"):
            flag = argument.partition("=")[0]
            option = {"-C": "--config", "--configfiles": "--configfile"}.get(flag, flag)
            if option in seen and option in ("--config", "--configfile"):
                raise UserError(
                    f"{option} is given twice, which drops the first; write {option} A B"
                )
            seen.add(option)
        elif option == "--config" and (match := re.fullmatch(r"(\w+)\.([\w.]+)=(.*)", argument)):
            raise UserError("--config {0}.{1}: write '{0}={{{1}: {2}}}'".format(*match.groups()))


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overlay.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if both else value
    return merged


def read_file(path: str | Path) -> dict[str, Any]:
    """A YAML or JSON file, refusing what YAML would misread without a word."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    try:
        json.loads(text)
        text = text.replace("\t", " ")  # JSON is YAML, but for its tabs
    except ValueError:
        pass
    try:
        _check(yaml.compose(text, yaml.SafeLoader), path, "", set())
        raw = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML or JSON: {' '.join(str(error).split())}") from None
    if not isinstance(raw, dict):
        raise UserError(f"{path}: expected lines of `key: value`")
    return raw


def _check(node: yaml.Node | None, path: str | Path, key: str, visited: set[int]) -> None:
    if node is None or id(node) in visited:  # aliases can repeat a node without end
        return
    visited.add(id(node))
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for name, value in node.value:
            child = f"{key}.{name.value}".lstrip(".")
            place = f"{path}, line {name.start_mark.line + 1}"
            if child in seen:
                raise UserError(f"{place}: {child} is given twice; keep one")
            if name.tag.endswith(":int") and value.value == "":  # {rate: 0,5} has the key 5
                raise UserError(f"{place}: {key} has ',{name.value}'; write a decimal point")
            seen.add(child)
            _check(value, path, child, visited)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check(item, path, key, visited)
    elif node.tag.endswith((":int", ":float")) and re.fullmatch(r"[-+]?0[\d_]+|.*:.*", node.value):
        raise UserError(
            f"{path}, line {node.start_mark.line + 1}: {key} = {node.value}: "
            "YAML reads that in base 8 or 60; write it with no leading zero or colon"
        )


def _explain(error: Mapping[str, Any]) -> str:
    where = error["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where)
    key = " ".join(key.split()).removeprefix(".")
    if error["type"] in ("extra_forbidden", "invalid_key"):
        return f"{key}: no such key; {_suggestion(where)}"
    if error["type"] == "missing":
        return f"{key}: missing; give it a value"
    fix = error["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    if fix.startswith(f"{key}.") or not key:  # a check across keys has named them itself
        return fix
    if error["type"] == "model_type":
        fix = f"must hold keys, such as {next(k for k in _keys(Config) if k.startswith(key + '.'))}"
    fix = (
        re.sub(r"\w+ should", "must", fix)
        .replace(" after validation", "")
        .replace("a valid tuple", "a list in [ ]")
    )
    value = repr(error["input"])
    return f"{key} = {value if len(value) <= 60 else value[:57] + '...'}: {fix}"


def _suggestion(where: tuple[Any, ...]) -> str:
    *section, name = [part for part in where[:-1] if isinstance(part, str)] + [str(where[-1])]
    keys = _keys(Config)
    siblings = {key.split(".")[-1]: key for key in keys if key.split(".")[:-1] == section}
    anywhere = {key.split(".")[-1]: key for key in keys} | siblings
    close = difflib.get_close_matches(name.lower().split(".")[-1], anywhere, n=1)
    if close:
        return f"did you mean {anywhere[close[0]]}?"
    return f"the keys there are {', '.join(siblings)}"


def _keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                keys += _keys(inner, f"{prefix}{name}.")
    return keys
