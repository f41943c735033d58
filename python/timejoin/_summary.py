"""What has become of a join's rows."""

from __future__ import annotations

from dataclasses import dataclass, field

from ._timejoin import Report


@dataclass(frozen=True)
class SideCounts:
    """One input's rows by status. When the join has ended, the five statuses add up to `rows`."""

    rows: int
    invalid: int
    late: int
    matched: int
    overflow: int
    unmatched: int
    strays: int = 0
    """The rows that were far ahead of their neighbours, as from a wrong clock. Each also has a status."""

    @property
    def waiting(self) -> int:
        """The rows that have no status yet."""
        return self.rows - self.invalid - self.late - self.matched - self.overflow - self.unmatched


@dataclass(frozen=True)
class Summary:
    """The pairs of a join, and each side's rows by status. Printed, it is the command's summary.

    Under a checkpoint it counts all runs together.
    """

    pairs: int
    a: SideCounts
    b: SideCounts
    doubtful_pairs: int | None
    """With `candidates`, the pairs in which a row had another candidate too."""
    was_hasty: bool
    """The default policy has parted two rows that `policy="closest_first"` would have paired."""
    is_finished: bool
    """False for a stream that still runs, and for a job that has paused."""
    histogram: list[tuple[str, int]] | None
    """With `stats`, the gaps `tB - tA`: each bar's least gap, and its pairs."""
    _text: str = field(repr=False, compare=False)

    @property
    def waiting(self) -> int:
        """The rows of both sides that have no status yet."""
        return self.a.waiting + self.b.waiting

    def __str__(self) -> str:
        return self._text


def summary_of(report: Report, is_finished: bool = True) -> Summary:
    a, b = (SideCounts(*counts) for counts in report.sides)
    return Summary(
        report.pairs, a, b, report.doubtful_pairs, report.was_hasty, is_finished, report.gaps, report.text
    )
