"""What must go on beside the requests: learning, expiry and forecasts. None of it holds the lock for long."""

import json
import logging
import time
from collections.abc import Callable

from incentiva.campaigns.closing import expire, has_expiring
from incentiva.campaigns.entries import honour_claims
from incentiva.campaigns.learning import current_principal, state_version, store_learned
from incentiva.campaigns.principal import new_principal
from incentiva.campaigns.serving.models import Forecasted, learns_beside
from incentiva.campaigns.storage.database import Access
from incentiva.campaigns.storage.kept_open import KeptOpen
from incentiva.campaigns.storage.ledger import Ledger, opened
from incentiva.campaigns.storage.states import HEADROOM, SERVED
from incentiva.campaigns.waiting import forecast_of, principal_for, recent_model, round_number_of_outcomes
from incentiva.core.errors import UnavailableError
from incentiva.io.files import FilePath
from incentiva.principals.population.learner import PopulationPrincipal
from incentiva.principals.protocol import Principal

_LOG = logging.getLogger("incentiva")
_WAIT_SECONDS, _IDLE_SECONDS, _AFTER_A_FAULT_SECONDS = 10.0, 0.1, 5.0
# After a fit it rests as long as that took, so that the requests keep most of a small machine.
_MOST_REST_SECONDS = 2.0
# Some milliseconds of work, with a gap for the requests after each.
_EXPIRED_AT_ONCE, _GAP_SECONDS = 500, 0.01


class Upkeep:
    """Any number may run on one database. They then share the work, or at worst repeat it."""

    def __init__(self, db: FilePath | None) -> None:
        self._database = KeptOpen(db, _WAIT_SECONDS)
        #: The model that forecasts, and the label that it was made for.
        self._forecaster: tuple[Principal, str] | None = None
        #: The state of the ledger when claims were last looked at, and at the last forecast.
        self._money: object = None
        self._forecast_at: object = None

    def run(self, is_stopped: Callable[[float], object]) -> None:
        """`is_stopped` waits for up to so many seconds."""
        rest = 0.0
        while not is_stopped(rest):
            start = time.monotonic()
            try:
                self.tend()
                rest = min(max(time.monotonic() - start, _IDLE_SECONDS), _MOST_REST_SECONDS)
            except UnavailableError:
                rest = 1.0
            except Exception as error:
                # Its message might quote a person's cells.
                _LOG.error(
                    "Learning failed (%s), and is tried again. `campaign rebuild` says more.",
                    type(error).__name__,
                )
                rest = _AFTER_A_FAULT_SECONDS
        self._database.close()

    def tend(self) -> None:
        with opened(self._database, Access.READ) as ledger:
            is_due, money = (
                has_expiring(ledger),
                tuple(ledger.totals[name] for name in ("claimed", "reserved")),
            )
        is_due, self._money = is_due or bool(money[0] and money != self._money), money
        deadline = time.monotonic() + _MOST_REST_SECONDS
        while is_due and time.monotonic() < deadline:
            with opened(self._database, Access.WRITE) as ledger:
                expire(ledger, _EXPIRED_AT_ONCE)
                honour_claims(ledger)
                is_due = has_expiring(ledger)
            time.sleep(_GAP_SECONDS * is_due)
        if learns_beside(ledger.settings):
            self._learn()
            self._forecast()
        self._database.fold_log()

    def _learn(self) -> None:
        with opened(self._database, Access.READ) as reader:
            label = _label(reader)
            if reader.labels().get(SERVED) == label:
                return
            principal, mark = principal_for(reader, 1), reader.mark
        state = principal.state_for_plans() if isinstance(principal, PopulationPrincipal) else {}
        with opened(self._database, Access.WRITE) as ledger:
            if ledger.holds(mark) and ledger.totals["rebuilds"] == reader.totals["rebuilds"]:
                ledger.replace(SERVED, state, label)
        if reader.unsaved:
            with opened(self._database, Access.WRITE) as ledger:
                store_learned(ledger, reader, mark)

    def _forecast(self) -> None:
        with opened(self._database, Access.READ) as reader:
            totals, settings = reader.totals, reader.settings
            moment = totals["offers"], totals["outcomes"], reader.budget, settings.overspend_risk
            if reader.budget is None or not settings.overspend_risk or moment == self._forecast_at:
                return
            forecast = forecast_of(reader, self._model(reader))
        if forecast:
            label = json.dumps(Forecasted(forecast.outlook, totals["offers"], reader.budget))
            with opened(self._database, Access.WRITE) as ledger:
                ledger.replace(HEADROOM, {}, label)
        self._forecast_at = moment

    def _model(self, ledger: Ledger) -> Principal:
        label = f"{ledger.totals['rebuilds']} {ledger.totals['settled']}"
        if not self._forecaster or self._forecaster[1] != label:
            is_own = ledger.settings.principal["type"] == "population"
            self._forecaster = (current_principal(ledger) if is_own else recent_model(ledger)), label
        return self._forecaster[0]


def _label(ledger: Ledger) -> str:
    settings, totals = ledger.settings, ledger.totals
    version = state_version(new_principal(settings, settings.principal, 0))
    return f"{version} after {totals['rebuilds']} {totals['settled']} {round_number_of_outcomes(ledger)}"
