"""What may be changed while a campaign runs."""

import dataclasses

from incentiva.campaigns.identity import ID_RULES
from incentiva.campaigns.money import to_units
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import now
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.validation import number
from incentiva.principals.population.forecast import MOST_RISK


def set_budget(ledger: Ledger, budget: object) -> None:
    units, committed = to_units("budget", budget), ledger.spent + ledger.totals["reserved"]
    if units == ledger.budget:
        return
    if units < committed and (ledger.budget is None or units < ledger.budget):
        raise IncentivaError(
            f"a budget of {budget} is below the {ledger.settings.shown(committed)} committed"
        )
    before = "no limit" if ledger.budget is None else ledger.settings.shown(ledger.budget)
    ledger.log("budget", f"from {before} to {ledger.settings.shown(units)}")
    ledger.update(schema.campaign, 1, budget=units)
    ledger.budget = units
    change = {"id": len(ledger.frame(schema.budgets)) + 1, "budget": units, "time": now()}
    ledger.connection.execute(schema.budgets.insert(), change)


def set_overspend_risk(ledger: Ledger, risk: object) -> None:
    risk = number("overspend_risk", risk, 0, MOST_RISK)
    if not risk and (over := -(ledger.uncommitted or 0)) > 0:
        raise IncentivaError(
            f"the budget cannot be made hard while what is spent and promised is {ledger.settings.shown(over)} "
            "above it: close batches or raise the budget first"
        )
    if risk != ledger.settings.overspend_risk:
        ledger.change_settings(dataclasses.replace(ledger.settings, overspend_risk=risk))
        ledger.log("overspend_risk", f"{risk:g}")


def raise_person_cap(ledger: Ledger, cap: object) -> None:
    units = to_units("the cap", cap)
    if (old := ledger.settings.person_cap) is None or units < old:
        now_is = "this campaign has none" if old is None else f"it is {ledger.settings.shown(old)}"
        raise IncentivaError(f"person_cap can only be raised, and {now_is}")
    if units != old:
        ledger.change_settings(dataclasses.replace(ledger.settings, person_cap=units))
        ledger.log("person_cap", f"from {ledger.settings.shown(old)} to {ledger.settings.shown(units)}")


def set_person_ids(ledger: Ledger, rule: str) -> None:
    if (rule := one_of("rule for ids", rule, ID_RULES)) != ledger.settings.person_ids:
        ledger.change_settings(dataclasses.replace(ledger.settings, person_ids=rule))
        ledger.log("person_ids", f"look-alikes are {'one person' if rule == 'loose' else 'two people'}")


def set_state(ledger: Ledger, state: str) -> None:
    if state == ledger.state:
        return
    if ledger.state == "ended":
        raise IncentivaError("the campaign has ended, and that is final")
    ledger.update(schema.campaign, 1, state=state)
    ledger.log(state)
