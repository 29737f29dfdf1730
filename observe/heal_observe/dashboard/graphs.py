"""Draws sessions' DAGs for the pages. A long session's is finished in a thread while its page says so."""

import contextlib
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from markupsafe import Markup

from heal_observe.configuration import ConfigurationError
from heal_observe.dashboard.rendering import link, replay
from heal_observe.drawing.html import draw
from heal_observe.stats.sessions import Session
from heal_observe.store import Store
from heal_observe.trajectory.analysis import analyze
from heal_observe.trajectory.dag import Step
from heal_observe.trajectory.stored import load_session
from heal_observe.trajectory.turns import TrajectoryError

STEPS_A_PAGE = 5000
_KEPT = 8
_PATIENCE = 0.25


@dataclass(frozen=True)
class Graph:
    picture: Markup | None = None
    steps: int = 0
    error: str | None = None


@dataclass
class _Order:
    session: Session
    graph: Future[Graph] = field(default_factory=Future[Graph])
    served: bool = False


class Graphs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._orders = dict[tuple[str, int], _Order]()
        self._lock = threading.Lock()

    def of(self, session: Session, page: int = 1) -> Graph | None:
        """None if it is not ready. Each is served once before it is drawn anew, or a busy session's never would be."""
        with self._lock:
            order = self._orders.pop((session.id, page), None)
            if not order or (order.served and (order.session != session or order.graph.result().error)):
                order = _Order(session)
                threading.Thread(target=self._fill, args=(order, page), daemon=True).start()
            self._orders[session.id, page] = order
            if len(self._orders) > _KEPT:
                del self._orders[next(iter(self._orders))]
        with contextlib.suppress(TimeoutError):
            graph = order.graph.result(_PATIENCE)
            order.served = True
            return graph
        return None

    def _fill(self, order: _Order, page: int) -> None:
        try:
            order.graph.set_result(self._drawn(order.session.id, page))
        except (TrajectoryError, ConfigurationError) as error:
            order.graph.set_result(Graph(error=str(error)))
        except Exception as error:  # The report around it is still worth showing.
            order.graph.set_result(Graph(error=f"the analysis failed ({type(error).__name__}): try `heal analyze`"))

    def _drawn(self, session: str, page: int) -> Graph:
        def elsewhere(step: int) -> str:
            return link("/steps", id=session, page=(step - 1) // STEPS_A_PAGE + 1)

        def events(step: Step) -> str:
            return replay(session, next(iter(step.events), None))

        analysis = analyze(load_session(self._store, session))
        part, total = slice((page - 1) * STEPS_A_PAGE, page * STEPS_A_PAGE), len(analysis.steps)
        if part.start >= total:
            return Graph(steps=total, error="the session ends before this page")
        return Graph(draw(analysis, part, elsewhere, events), total)
