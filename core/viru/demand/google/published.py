"""The names under which Google publishes the traces."""

from collections.abc import Iterable, Iterator
from itertools import count

ADDRESS = "https://storage.googleapis.com"
PARTS_2011, CELLS_2019 = 500, "abcdefgh"


def names_2011(parts: Iterable[int] | None) -> Iterator[str]:
    for part in range(PARTS_2011) if parts is None else parts:
        yield f"clusterdata-2011-2/task_events/part-{part:05}-of-{PARTS_2011:05}.csv.gz"


def names_2019(cell: str, table: str, parts: Iterable[int] | None) -> Iterator[str]:
    """With no parts there is no end: only the server knows how many shards a table has."""
    for part in count() if parts is None else parts:
        yield f"clusterdata_2019_{cell}/{table}-{part:012}.json.gz"
