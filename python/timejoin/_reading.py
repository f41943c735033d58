"""Inputs that are paths, and the options for reading them."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping, Sequence
from datetime import tzinfo
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ._flags import Keywords, check_type, path_as_text
from ._help import list_options_for_reading
from ._timejoin import options_for_reading

if TYPE_CHECKING:
    from _typeshed import StrPath
    from typing_extensions import Unpack

    from ._keywords import Reading

_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "SWITCH": bool,
    "N": Integral,
    "NAMES": Sequence,
    "MARKS": Sequence,
    "NAME=VALUE": (Sequence, Mapping),
    "FILE": (str, os.PathLike),
    "ZONE": (str, tzinfo),
}
_TYPES = {option.name: _PYTHON_TYPES.get(option.type_name, str) for option in options_for_reading()}
# A frame has types of its own, so only these can apply to it.
_FOR_FRAMES = ("timezone", "clock_change")
# Given for all inputs, these are also the job's own: its zone, and the settings for a topic that it writes.
_FOR_THE_JOB = ("timezone", "kafka_registry", "kafka_config", "kafka_config_file")


class File:
    """A path with options for reading it, as an input of any join or of `sql`.

    The joins also take each option as a keyword, for both sides or with `a_` or `b_` for one.
    Whatever is not given is found from the data.
    """

    def __init__(self, path: StrPath, **options: Unpack[Reading]) -> None:
        self._path = path_as_text(path)
        self._options = {name: value for name, value in options.items() if value is not None}
        reading_as_text(self._options)

    def __repr__(self) -> str:
        # Kafka's settings may hold a password.
        shown = {name: ... if name == "kafka_config" else value for name, value in self._options.items()}
        return f"File({self._path!r}{''.join(f', {name}={value!r}' for name, value in shown.items())})"


list_options_for_reading(File)


def is_for_reading(option: str) -> bool:
    return option in _TYPES or (option[:2] in ("a_", "b_") and option[2:] in _TYPES)


def is_path(given: object) -> bool:
    return isinstance(given, File | str | os.PathLike)


def reading_as_text(options: Mapping[str, Any]) -> Keywords:
    return [(name, _texts(name, value)) for name, value in options.items()]


def _texts(name: str, value: Any) -> list[str]:
    if name not in _TYPES:
        raise TypeError(f"unknown option `{name}` for reading; the options are: {', '.join(_TYPES)}")
    check_type(name, value, _TYPES[name])
    if name in ("bad_rows", "kafka_config_file"):
        return [path_as_text(value)]
    if name == "columns" and isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    if isinstance(value, Mapping):
        # librdkafka writes its switches in lower case.
        return [f"{key}={str(own).lower() if isinstance(own, bool) else own}" for key, own in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [str(item) for item in value] or [""] * (name == "null")
    return [str(value)]


def reading_of_the_job(reading: Mapping[str, Any]) -> Keywords:
    return reading_as_text({name: reading[name] for name in _FOR_THE_JOB if name in reading})


def located(
    given: Any, reading: Mapping[str, Any], flags: Container[str] = ()
) -> tuple[str | None, Keywords]:
    """An input's path, if it is one, and the options that apply to it. A `File`'s own options win."""
    if not is_path(given):
        return None, reading_as_text({name: reading[name] for name in _FOR_FRAMES if name in reading})
    file = given if isinstance(given, File) else File(given)
    path = file._path
    # A file that grows may just have been rotated, which is for the job to find out.
    must_exist = not ("checkpoint" in flags or "follow" in flags)
    if must_exist and not (os.path.exists(path) or path == "-" or "://" in path or set("*?[") & set(path)):
        os.stat(path)  # It raises the precise error.
    return path, reading_as_text({**reading, **file._options})


def reading_by_side(
    inputs: Sequence[object], reading: Mapping[str, Any], writes: bool
) -> list[dict[str, Any]]:
    """The options of A and of B. One that can apply to nothing is a mistake."""
    for name in reading:
        sides = {"a_": inputs[:1], "b_": inputs[1:]}.get(name[:2], inputs)
        applies = name.removeprefix("a_").removeprefix("b_") in _FOR_FRAMES or (
            writes and name in _FOR_THE_JOB
        )
        if not (applies or any(map(is_path, sides))):
            raise TypeError(f"`{name}` is for reading a path, but the input is none")
    shared = {name: value for name, value in reading.items() if name in _TYPES}
    return [
        shared | {name[2:]: value for name, value in reading.items() if name[:2] == side}
        for side in ("a_", "b_")
    ]
