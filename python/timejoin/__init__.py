"""Join pandas, Polars and Arrow frames by key and time.

>>> import pyarrow as pa, timejoin
>>> views = pa.table({"ad": ["x"], "t": [10]})
>>> clicks = pa.table({"ad": ["x", "x"], "t": [12, 13]})
>>> timejoin.window_join(views, clicks, key="ad", time="t", within=5).to_pylist()
[{'ad': 'x', 'tA': 10, 'tB': 12}]
"""

from ._joiner import Dropped, Match, WindowJoiner
from ._joins import interval_join, temporal_join, tumbling_join, window_join
from ._reading import File
from ._sql import sql
from ._stream import Counts, JoinStream, SideCounts, stream_join
from ._timejoin import __version__
from ._warnings import TimejoinWarning

__all__ = [
    "Counts",
    "Dropped",
    "File",
    "JoinStream",
    "Match",
    "SideCounts",
    "TimejoinWarning",
    "WindowJoiner",
    "__version__",
    "interval_join",
    "sql",
    "stream_join",
    "temporal_join",
    "tumbling_join",
    "window_join",
]
