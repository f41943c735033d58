"""Join pandas, Polars and Arrow frames by key and time.

>>> import pyarrow as pa, timejoin
>>> views = pa.table({"ad": ["x"], "t": [10]})
>>> clicks = pa.table({"ad": ["x", "x"], "t": [12, 13]})
>>> timejoin.window_join(views, clicks, key="ad", time="t", within=5).to_pylist()
[{'ad': 'x', 'tA': 10, 'tB': 12}]
"""

from . import _joins
from ._gaps import Gaps, gaps
from ._inspect import inspect
from ._joiner import Dropped, Match, WindowJoiner
from ._joins import *  # noqa: F403
from ._reading import File
from ._sql import run, sql
from ._stream import JoinStream, stream_join
from ._summary import SideCounts, Summary
from ._table import JoinTable, table
from ._timejoin import __version__
from ._warnings import TimejoinWarning

__all__ = [
    "Dropped",
    "File",
    "Gaps",
    "JoinStream",
    "JoinTable",
    "Match",
    "SideCounts",
    "Summary",
    "TimejoinWarning",
    "WindowJoiner",
    "__version__",
    "gaps",
    "inspect",
    "run",
    "sql",
    "stream_join",
    "table",
]
__all__ += _joins.__all__
