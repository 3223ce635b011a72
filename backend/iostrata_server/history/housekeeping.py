"""Work on stored runs, a little at a time and apart from dispatching, so that no launch waits for it."""

import logging
import threading
from datetime import timedelta

from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from iostrata_server.database import open_session
from iostrata_server.history.retention import thin_some
from iostrata_server.results.deriving import derive_stale

logger = logging.getLogger(__name__)

_EVERY_S = 2


def keep_house(engine: Engine, thin_after_days: float | None, closing: threading.Event) -> None:
    # After an upgrade, the history must not keep showing what an older analysis said.
    stale_below = 2**31 - 1
    while not closing.is_set() and (stale_below or thin_after_days):
        try:
            with open_session(engine) as session:
                if stale_below:
                    stale_below = derive_stale(session, stale_below)
                elif thin_after_days:
                    thin_some(session, timedelta(days=thin_after_days))
                session.commit()
        except OperationalError:
            pass  # the dispatcher says so
        except Exception:
            logger.exception("Housekeeping failed, and is tried again")
        closing.wait(_EVERY_S)
