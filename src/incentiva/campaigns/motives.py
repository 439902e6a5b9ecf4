"""An offer's stored reasons, as names and as a sentence."""

from collections.abc import Mapping

import numpy as np

from incentiva.campaigns.reasons import Reason
from incentiva.campaigns.settings import Settings
from incentiva.core.contracts import Ints

_MOST_NAMED = 5
_REASONS = {
    Reason.EXPLORATION: "exploration",
    Reason.PERSON_CAP: "person_cap",
    Reason.RESTING: "min_gap",
    Reason.BUDGET: "budget",
}
_CAUSES = {
    "min_gap": "this person had an offer too recently (min_gap)",
    "person_cap": "this person's cap left no room for more (person_cap)",
    "budget": "the budget held it down",
    "exploration": "it was a trial: the campaign varies some offers at random, to learn what works",
}


def reasons_of(settings: Settings, is_control: bool, flags: int | None) -> list[str]:
    if flags is None:
        return ["control" if is_control else "not_recorded"]
    named = [name for flag, name in _REASONS.items() if flags & flag]
    if is_control:
        return ["control", *named]
    return named or ["best_guess" if is_modelled(settings) else "principal"]


def is_modelled(settings: Settings) -> bool:
    """Whether the model of take-up is also what makes the offers."""
    return settings.principal["type"] == "population"


def in_words(settings: Settings, payments: Ints) -> str:
    paid = [option for option in np.argsort(-payments, kind="stable").tolist() if payments[option] > 0]
    named = [
        f"{settings.shown(payments[option])} on {settings.options[option]}" for option in paid[:_MOST_NAMED]
    ]
    rest = [f"payments on {len(paid) - len(named)} more"] * (len(paid) > len(named))
    return " and ".join(named + rest) or "nothing"


def why(
    settings: Settings,
    payments: Ints,
    withheld: Ints | None,
    reasons: list[str],
    batch: Mapping[str, object],
    is_erased: bool,
) -> str:
    offered = f"This person was offered {in_words(settings, payments)}"
    if "control" in reasons:
        who = (
            "people who never get an offer"
            if batch["controls_last"]
            else "people who got no offer in this batch"
        )
        otherwise = ""
        if withheld is not None:
            anyway = "" if withheld.max() > 0 else " too"
            otherwise = f" Otherwise the offer would have been {in_words(settings, withheld)}{anyway}."
        return f"{offered}, as a control: one of the {who}, picked at random to measure what offers do.{otherwise}"
    if "not_recorded" in reasons:
        return f"{offered}. " + (
            "The reason was erased with the person."
            if is_erased
            else "The offer is from before reasons were recorded."
        )
    if causes := [cause for reason, cause in _CAUSES.items() if reason in reasons]:
        return f"{offered}, because {', and '.join(causes)}."
    if "principal" in reasons:
        return f"{offered}, as the principal {settings.principal['type']} chose. No cap or budget changed it."
    if batch["learned"] == 0:
        return f"{offered}: the campaign's first guess, made before any of its batches was complete."
    if payments.max() > 0:
        return f"{offered}: the campaign's best guess at what would earn most."
    return f"{offered}: by the campaign's best guess, no offer would earn more than it cost."
