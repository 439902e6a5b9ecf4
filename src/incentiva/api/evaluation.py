"""What another policy would have earned, from a log that another system kept."""

from collections.abc import Sequence

from incentiva.choice.worth import Values
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import number
from incentiva.evaluation.estimator import Evaluation, evaluate_log
from incentiva.evaluation.outside import Headers, read_log
from incentiva.evaluation.policies import Policy, payments_under
from incentiva.fitting.layouts import Options
from incentiva.fitting.source import Source
from incentiva.io.forking import refuse_after_fork
from incentiva.io.tables import TableSource, read_table


def evaluate(
    log: TableSource,
    policy: Policy,
    *,
    values: Values | None = None,
    reward: str | None = None,
    options: Options | None = None,
    choice: str = "choice",
    payment: str = "payment",
    probability: str = "probability",
    person: str | None = None,
    period: str | None = None,
    features: Sequence[str] | None = None,
    contact_cost: float = 0.0,
    where: str | None = None,
    level: float = 0.9,
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """What `policy` would have earned for each offer in `log`, net of payment. Policies are as for a campaign.

    Args:
        values: What each option is worth: a number, or a column. Otherwise `reward` names what each choice earned.
        probability: The column with the chance that each offer had of being made.
        person: The column that says whose offer it was. By default "person", if there is one.
        period: The column that says which offers were made together. By default "batch" or "period".
        features: All the columns that offers depended on, or [] if none. Naming them narrows the interval,
            and leaving one out can bias the answer. Without them, it rests on the probabilities alone.
        where: A condition on the rows to use. It must not depend on the offer or its outcome.
    """
    refuse_after_fork()
    table = read_table(log, [choice, probability], decimal=decimal, sheet=sheet, encoding=encoding)
    if where and not len(table := table.take(Source(table, {}, dates).meets(where))):
        raise IncentivaError(f"no row of {table.name} meets {where!r}")
    headers = Headers(choice, payment, probability, reward, person, period)
    read, audience = read_log(Source(table, {}, dates), headers, options, values, features)
    read = read._replace(contact_cost=number("contact_cost", contact_cost, low=0))
    payments, notes = payments_under(policy, read, audience)
    return evaluate_log(read._replace(notes=(*read.notes, *notes)), payments, level)
