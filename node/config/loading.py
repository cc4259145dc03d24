"""Read the configuration: a TOML file, with PRIORCHECK_* variables over it."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from node.config.settings import Config
from node.support.errors import ConfigError

DEFAULT_FILE = Path("priorcheck.toml")
PREFIX = "PRIORCHECK_"
SECRETS = "secret", "password", "webhook", "url"


def load_config(path: Path | None) -> Config:
    """`path` is None where the user named no file; the default one may then be missing if variables say it all."""
    file, variables = path or DEFAULT_FILE, _read_environment()
    written = {} if path is None and "pacs" in variables and not file.exists() else _read_file(file)
    return validate(_merged(written, variables), file)


def validate(values: Mapping[str, Any], file: Path) -> Config:
    try:
        config = Config.model_validate(values, context={"folder": file.parent})
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the first is the news.
        errors = [each for each in error.errors() if each["type"] == "extra_forbidden"] or error.errors()
        raise ConfigError(f"{file}: " + "\n".join(_explain(each) for each in errors)) from None
    if keywords := [keyword for rule in config.rules for keyword in rule.tags]:
        from pydicom.datadict import keyword_dict

        for keyword in keywords:
            if keyword not in keyword_dict:
                raise ConfigError(f"{file}: `{keyword}` is not a DICOM keyword.{_nearest(keyword, list(keyword_dict))}")
    return config


def section_of(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    """The section that the field `name` holds, alone or in a list or table."""
    kind = model.model_fields[name].annotation
    classes = (each for each in (kind, *get_args(kind)) if isinstance(each, type))
    return next((each for each in classes if issubclass(each, BaseModel)), None)


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise ConfigError(
            f"there is no configuration at {file}.\nRun `priorcheck init`, or name one with --config."
        ) from None
    except OSError as error:
        raise ConfigError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text.\nSave it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{file} is not valid TOML: {error}.\n"
            "Text goes in straight \"double\" quotes, and a Windows path in 'single' ones."
        ) from None


def _read_environment() -> dict[str, Any]:
    nested = {PREFIX + key.replace(".", "_").upper(): key for key in _keys(Config) if "." in key}
    for name in nested.keys() & os.environ.keys() - {PREFIX + key.upper() for key in Config.model_fields}:
        right = PREFIX + nested[name].replace(".", "__").upper()
        raise ConfigError(f"the variable {name} is not a setting. Did you mean {right}?")
    if not {name.upper().split("__")[0] for name in os.environ} & {PREFIX + key.upper() for key in Config.model_fields}:
        return {}  # which saves a quick command the import
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    class Environment(BaseSettings, Config):  # type: ignore[misc]
        """Gives pydantic-settings the names to look for."""

    try:
        return EnvSettingsSource(Environment, env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True)()
    except SettingsError as error:
        raise ConfigError(f"a {PREFIX}* variable is wrong: {error}. Lists and tables are written as JSON.") from None


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {key for key in under.keys() & over.keys() if isinstance(under[key], dict) and isinstance(over[key], dict)}
    return {**under, **over, **{key: _merged(under[key], over[key]) for key in both}}


def _keys(model: type[BaseModel]) -> Iterator[str]:
    for name in model.model_fields:
        yield name
        if section := section_of(model, name):
            yield from (f"{name}.{key}" for key in section.model_fields)


def _explain(error: ErrorDetails) -> str:
    place = [str(part + 1) if isinstance(part, int) else part for part in error["loc"]]
    key, message = ".".join(place), error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        section = section_of(Config, place[0]) if len(place) > 1 else Config
        here = list(section.model_fields) if section else []
        homes = [known for known in _keys(Config) if known.split(".")[-1] == place[-1]]
        if homes and "." not in homes[0]:
            return f"`{key}` is not a setting. `{homes[0]}` belongs at the top, above the first [section]."
        return f"`{key}` is not a setting.{_nearest(homes[0], homes) if homes else _nearest(place[-1], here)}"
    if error["type"] == "missing":
        return f"`{key}` is missing."
    if not place or isinstance(error["input"], dict):
        return f"[{key}]: {message}." if place else f"{message}."
    shown = "wrong" if place[-1] in SECRETS else repr(error["input"])
    return f"`{key}` is {shown}: {message[0].lower()}{message[1:]}."


def _nearest(word: str, known: Sequence[str]) -> str:
    spellings = {each.lower(): each for each in known}
    near = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.4)
    return f" Did you mean `{spellings[near[0]]}`?" if near else ""
