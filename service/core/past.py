"""The state of keys at a checkpoint, worked out in the caller's thread. It is for the few jobs that need it whole."""

from chronicle.engine import Activity, Engine
from chronicle.events.time import FOREVER

from ..settings import ServiceSettings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.spaces import SpacePlan
from ..workers.gateway import Gateway
from ..workers.host import Host
from ..workers.keys import WHOLE, texts_of
from ..workers.runner import Runner
from ..workers.worker import Moment, Worker
from .keyspaces import Keyspaces
from .progress import LedgerProgress


class Past:
    """It only reads the store."""

    def __init__(
        self, store: Store, settings: ServiceSettings, spaces: Keyspaces, progress: LedgerProgress
    ) -> None:
        self._store = store
        self._worker = Worker(Gateway(store, spaces.pickled, lambda findings: None), settings, 0, 1)
        moment = Moment(progress.end, progress.activity or Activity(0).summary())
        self._worker.call(
            "recover", moment, spaces.setup(store.checkpoints.all(), progress), progress.filed, False
        )

    @property
    def host(self) -> Host:
        return self._worker.host

    def engine(self, plan: SpacePlan, checkpoint: Checkpoint, keys: list[str] | None = None) -> Engine:
        """An engine that has these keys of a keyspace, or all of them."""
        if plan.kind == "whole":
            keys = [WHOLE]
        elif keys is None:
            recent = [key for field in plan.field_numbers for key in self.host.tail.events.get(field, ())]
            keys = [
                WHOLE,
                *texts_of(recent),
                *self._store.stale.all_keys(plan.id, plan.field_numbers, -FOREVER),
            ]
        return self._worker.spaces[plan.id].replay(checkpoint, keys, with_retired=True).runner.engine


def store_as_bases(store: Store, runner: Runner, checkpoint: Checkpoint) -> None:
    """Make all that the runner holds the state of its keyspace at a checkpoint."""
    for keys in [{None}] if runner.state is None else runner.state.pages():
        store.bases.add(runner.plan.id, [base for _, base in runner.bases(set(keys), checkpoint).values()])
