"""Why an offer was what it was. The numbers are stored, so they never change."""

import enum


class Reason(enum.IntFlag):
    """With no flag, it was the principal's best guess. A control's flags are those of the offer that was withheld."""

    #: It differs from the best guess, in order to learn or to keep other offers open to evaluation.
    EXPLORATION = 1
    #: `person_cap` left less than the principal would have offered.
    PERSON_CAP = 2
    #: The person had an offer less than `min_gap` ago.
    RESTING = 4
    #: The budget made it lower, or nothing.
    BUDGET = 8
