"""Tells type checkers what a join returns: the kind of frame that `a` is, or with `output` its summary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from ._help import describe
from ._summary import Summary

if TYPE_CHECKING:
    import pyarrow as pa
    from _typeshed import StrPath


class _PandasOrPolars(Protocol):
    """Naming the classes would make every input fit where one of the libraries is not installed."""

    def pipe(self, *args: Any, **kwargs: Any) -> Any: ...


_Frame = TypeVar("_Frame", bound=_PandasOrPolars)
_Options = ParamSpec("_Options")


class Join(Protocol[_Options]):
    @overload
    def __call__(
        self, a: object, b: object, output: StrPath, *args: _Options.args, **options: _Options.kwargs
    ) -> Summary: ...
    @overload
    def __call__(
        self, a: _Frame, b: object, summary: Literal[True], *args: _Options.args, **options: _Options.kwargs
    ) -> tuple[_Frame, Summary]: ...
    @overload
    def __call__(
        self, a: object, b: object, summary: Literal[True], *args: _Options.args, **options: _Options.kwargs
    ) -> tuple[pa.Table, Summary]: ...
    @overload
    def __call__(
        self,
        a: _Frame,
        b: object,
        summary: Literal[False] | None = None,
        *args: _Options.args,
        **options: _Options.kwargs,
    ) -> _Frame: ...
    @overload
    def __call__(
        self,
        a: object,
        b: object,
        summary: Literal[False] | None = None,
        *args: _Options.args,
        **options: _Options.kwargs,
    ) -> pa.Table: ...


class _Untyped(Protocol[_Options]):
    def __call__(self, a: Any, b: Any, *args: _Options.args, **options: _Options.kwargs) -> Any: ...


def join_function(join: _Untyped[_Options]) -> Join[_Options]:
    describe(join)
    return cast("Join[_Options]", join)
