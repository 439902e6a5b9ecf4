"""The database, format version 2. `migrations/` leads here from the earlier ones.

`offers`, `outcomes`, `budgets`, `events` and `payout_lines` only ever gain rows, and only erasure changes one. The
counters in the other tables change in the same transaction as those rows, and the principal's stored states can be
rebuilt from them.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, MetaData, Table, Text

FORMAT_VERSION = 2
metadata = MetaData()
# SQLite's own row key must be called INTEGER, and has 64 bits.
_Whole = BigInteger().with_variant(Integer, "sqlite")


def _table(name: str, *columns: Column) -> Table:
    return Table(
        f"incentiva_{name}", metadata, Column("id", _Whole, primary_key=True, autoincrement=False), *columns
    )


def _counters(*names: str) -> list[Column[int]]:
    return [Column(name, _Whole, nullable=False, default=0) for name in names]


# One row. Every writer locks it first.
campaign = _table(
    "campaign",
    Column("format_version", Integer, nullable=False),
    Column("settings", Text, nullable=False),
    Column("budget", _Whole),
    *_counters(
        "paid",
        "reserved",
        "offers",
        "open",
        "unknown",
        "outcomes",
        "batches",
        "cohorts",
        "settled",
        "learned",
        "claimed",
        "contact_costs",
        "expired",
        "payouts",
        "paid_out",
    ),
    Column("state", Text, nullable=False, default="running"),
)
# Arrays in NumPy's format, without pickles: the fit to "start" from, and the principal's states.
arrays = _table(
    "arrays",
    Column("name", Text, nullable=False, unique=True),
    # The kind of principal and the version of its model.
    Column("written_by", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
budgets = _table("budgets", Column("budget", _Whole), Column("time", Text, nullable=False))
batches = _table(
    "batches",
    Column("name", Text, nullable=False, unique=True),
    Column("name_key", Text, nullable=False, index=True),
    # Goes into the check letters of its offers' ids.
    Column("salt", _Whole, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("missing_at_random", Boolean, nullable=False, default=False),
    # Format 1 drew controls anew for each offer.
    Column("controls_last", Boolean, nullable=False, default=True),
    # The kind of principal and the version of its model, and how many outcomes it had learned in full.
    Column("model", Text),
    Column("learned", _Whole),
    Column("time", Text, nullable=False),
    *_counters("first_offer", "size", "unfunded", "outcomes_before"),
)
# What the `features` of a batch's offers hold, as `cells.py` describes. The id is the batch's.
legends = _table("legends", Column("content", Text, nullable=False))
# Offers that are learned from together: a batch, or several small ones.
cohorts = _table(
    "cohorts",
    *_counters("first_offer", "size", "open", "unknown"),
    # Its place in the order of learning, and the last offer and outcome that there were then.
    Column("rank", _Whole, index=True),
    *_counters("offers_seen"),
    Column("outcomes_seen", _Whole),
)
offers = _table(
    "offers",
    *_counters("batch", "cohort"),
    Column("person", Text, nullable=False),
    # Indexed only under a cap or a least gap: little else looks people up, and an index slows every insert.
    Column("person_key", Text, nullable=False),
    Column("control", Boolean, nullable=False),
    # Millionths on each option, separated by spaces, with -1 for one that is not on the menu.
    Column("payments", Text, nullable=False),
    # The person's features and values. In a batch without a legend: options × features little-endian doubles.
    Column("features", LargeBinary),
    # What the principal needs back with the outcome, as JSON, if it was offered unaltered.
    Column("intent", Text),
    # What a payment in percent was taken of.
    Column("base", Double),
    # For a control: the payments that it would have had otherwise, in the form of `payments`.
    Column("withheld", Text),
    # The chance that this person had of these very payments, if the principal could tell.
    Column("probability", Double),
    # The flags of `reasons.Reason`.
    Column("reason", Integer),
)
PERSON_INDEX = f"CREATE INDEX ix_{offers.name}_person_key ON {offers.name} (person_key)"
# An offer's outcome is its latest row. A choice of -1 is unknown.
outcomes = _table(
    "outcomes",
    Column("offer", _Whole, nullable=False, index=True),
    Column("choice", Integer, nullable=False),
    Column("reward", Double),
    Column("kind", Text, nullable=False),
    Column("note", Text),
    # When it was recorded, and when its file says that it happened.
    Column("time", Text, nullable=False),
    Column("happened", Text),
)
# The part of an offer's payment that is owed and not honoured yet. The id is the offer's.
claims = _table("claims", Column("amount", _Whole, nullable=False))
payouts = _table(
    "payouts",
    Column("time", Text, nullable=False),
    *_counters("amount", "outcomes_seen"),
    Column("is_delivered", Boolean, nullable=False, default=False),
)
payout_lines = _table(
    "payout_lines",
    Column("payout", _Whole, nullable=False, index=True),
    Column("offer", _Whole, nullable=False, index=True),
    Column("amount", _Whole, nullable=False),
    # The first offer among its person's lines. It is kept because erasure and `campaign ids` change who is one person.
    Column("reference", _Whole, nullable=False),
)
events = _table(
    "events",
    Column("time", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("detail", Text),
)
