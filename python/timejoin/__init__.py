"""Join pandas, Polars and Arrow frames by key and time.

>>> import pyarrow as pa, timejoin
>>> views = pa.table({"ad": ["x"], "t": [10]})
>>> clicks = pa.table({"ad": ["x", "x"], "t": [12, 13]})
>>> timejoin.window_join(views, clicks, key="ad", time="t", within=5).to_pylist()
[{'ad': 'x', 'tA': 10, 'tB': 12}]
"""

from . import _joins
from ._job import JobSummary, run
from ._joiner import Dropped, Match, WindowJoiner
from ._joins import *  # noqa: F403
from ._reading import File
from ._sql import sql
from ._stream import Counts, JoinStream, SideCounts, stream_join
from ._timejoin import __version__
from ._warnings import TimejoinWarning

__all__ = [
    "Counts",
    "Dropped",
    "File",
    "JobSummary",
    "JoinStream",
    "Match",
    "SideCounts",
    "TimejoinWarning",
    "WindowJoiner",
    "__version__",
    "run",
    "sql",
    "stream_join",
]
__all__ += _joins.__all__
