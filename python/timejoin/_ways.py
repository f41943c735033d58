"""Picks the way in which a call of `window_join` or its like is run."""

from __future__ import annotations

from typing import Any

from ._call import JoinCall
from ._flags import FLAGS, OF_JOBS, WRITING, refuse
from ._inputs import frames_of, is_lazy
from ._job import write_join
from ._reading import is_for_reading


def join(kind: str, a: Any, b: Any, flags: dict[str, Any], **options: Any) -> Any:
    """`options` are the keywords that the function spells out, and `flags` all others."""
    wants_summary = flags.pop("summary", None)
    for name in flags:
        if not (name in FLAGS or is_for_reading(name)):
            raise TypeError(f"{kind}_join() got an unexpected keyword argument '{name}'")
    if flags.get("output") is not None:
        return write_join(JoinCall(kind, a, b, options | flags))

    if is_lazy(a):
        from ._lazy import MEMORY_LIMIT, lazy_join

        flags.setdefault("memory_limit", MEMORY_LIMIT)
    call = JoinCall(kind, a, b, options | flags)
    refuse(call.flags, ["late"], "is for a join with `output`: here, `on_late` receives those rows")
    refuse(call.flags, OF_JOBS | WRITING, "is for a join that writes its rows: give `output`")
    if is_lazy(a) and (wants_summary or "stats" in call.flags):
        raise TypeError("`summary` and `stats` need a join that has run: collect the `LazyFrame` first")
    if "stats" in call.flags and not wants_summary:
        raise TypeError("`stats` adds to the summary: give `summary=True` too")
    if is_lazy(a):
        return lazy_join(call)

    # This is what loads pyarrow.
    from . import _positions

    result, summary = _positions.join(call, frames_of(call.without_paths()))
    return (result, summary) if wants_summary else result
