"""The parts of the operator that all policies share."""

from dataclasses import dataclass, field

from viru_operator.api import Api
from viru_operator.cluster import Cluster
from viru_operator.federation import Boards
from viru_operator.history import HistoryReader
from viru_operator.sources import Sources
from viru_operator.store import Store


@dataclass(frozen=True)
class Services:
    api: Api
    cluster: Cluster
    sources: Sources
    history: HistoryReader
    store: Store
    boards: Boards = field(default_factory=dict)
