"""Say in the dashboard's terms what messages say in those of the command line."""

from incentiva.campaigns.identity import HOW_TO_RULE

#: Where a message holds this, the form asks that question.
ASKS_ABOUT_IDS = "say under “Ids that look alike” whether they are one person or two"
_IDS_COLUMN, _CORRECT = "“Column of ids”", "tick “Replace what was recorded before”"
# Whole phrases, since a message also quotes the user's own cells.
_PHRASES = {
    HOW_TO_RULE: ASKS_ABOUT_IDS,
    "with the --encoding that was used then or, if they are two people, run `incentiva campaign ids exact`": (
        f"with the “Encoding” that was used then, or {ASKS_ABOUT_IDS}"
    ),
    "`incentiva campaign resume` lets it go on": "resume it under Controls",
    "`incentiva campaign explain --person ID` lists a person's": "look up a person to see theirs",
    "give that with --person": f"give that under {_IDS_COLUMN}",
    "check --person and --batch": f"check {_IDS_COLUMN} and “Batch”",
    "--skip-strangers leaves such rows out": "tick “Leave out people who are not in the batch” to skip such rows",
    ", but --batch is ": ", but you chose the batch ",
    "with --batch, or a column": "under “Batch”, or in a column",
    "record it with --correct": _CORRECT,
    "close it with --correct": _CORRECT,
    "so leave out --choice": "so pick “The file says” under “What did they choose?”",
    "`--time time` says why": "to see why, enter time under “Column of times”",
    ", and `campaign reconcile` lists them all": "",
    " If few redeem, `campaign risk 0.001` promises against a forecast instead.": "",
    "leave out encoding= (--encoding on the command line)": "leave “Encoding” blank",
    "with encoding= (--encoding on the command line)": "under “Encoding”",
    "with dates='day-first' but": "with the day first, but",
    "with dates='month-first'; say which (--dates on the command line)": (
        "with the month first; say which under “Dates”"
    ),
    "with decimal='.' but": "with a decimal point, but",
    "with decimal=','; say which (--decimal on the command line)": (
        "with a decimal comma; say which under “Decimal mark”"
    ),
    "choose one with sheet=, or": "name one under “Sheet”, or",
}
_EVENTS = {
    "person_cap": "Raised the cap for each person",
    "offers": "Made offers",
    "outcomes": "Recorded outcomes",
    "closed": "Closed a batch",
    "budget": "Changed the budget",
    "paused": "Paused the campaign",
    "running": "Resumed the campaign",
    "ended": "Ended the campaign",
    "payout": "Made a payout",
    "person_ids": "Set the rule for ids",
    "overspend_risk": "Set the risk of overspending",
}
_REASONS = {
    "best_guess": "best guess",
    "principal": "the campaign's rule",
    "exploration": "a trial",
    "person_cap": "the cap for each person",
    "min_gap": "too soon after the last",
    "budget": "held down by the budget",
    "control": "control group",
    "not_recorded": "not recorded",
}


def reworded(message: str) -> str:
    for phrase, instead in _PHRASES.items():
        message = message.replace(phrase, instead)
    return message


def event_in_words(event: str) -> str:
    return _EVENTS.get(event, event.capitalize())


def reasons_in_words(reasons: str) -> str:
    return ", ".join(_REASONS.get(reason, reason) for reason in reasons.split(", "))


def counted(count: int, one: str = "person", many: str = "people") -> str:
    return f"{count:,} {one if count == 1 else many}"
