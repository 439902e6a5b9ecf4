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
        # How often all was learned afresh, and tokens were revoked. A running service watches them.
        "rebuilds",
        "revocations",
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
    # A served batch gains offers for a while. Its last was made `span` seconds after its `time`.
    Column("is_served", Boolean, nullable=False, default=False),
    *_counters("span"),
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
    # Indexed only under a cap, a least gap or a service: little else looks people up, and an index slows every insert.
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
    # If it was served: how many seconds after its batch's `time`.
    Column("delay", Integer),
)
PERSON_INDEX = f"CREATE INDEX IF NOT EXISTS ix_{offers.name}_person_key ON {offers.name} (person_key)"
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
    # The name of the token, for a change that came through the service.
    Column("who", Text),
)
# Requests that came with a key. The id is a hash of the key, and `fingerprint` one of the body.
requests = _table("requests", *_counters("fingerprint", "offer"))
# Only the SHA-256 of a token, or of a dashboard's session, is kept.
tokens = _table(
    "tokens",
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("time", Text, nullable=False),
    Column("revoked", Text),
)
sessions = _table(
    "sessions",
    Column("digest", Text, nullable=False, unique=True),
    Column("token_digest", Text, nullable=False),
    Column("expires", Text, nullable=False),
)
