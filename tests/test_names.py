import pytest

from incentiva import tables
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of


@pytest.mark.parametrize("typed", ["Café bus", "CAFÉ_BUS", "\xa0café - bus\u200b", "cafe\u0301-bus"])
def test_settings_and_tables_accept_the_same_spellings(typed):
    known = ["car", "café-bus"]
    assert one_of("option", typed, known) == "café-bus"
    assert tables.read_table({"option": [typed]}).codes("option", known).tolist() == [1]
    assert tables.plain(typed) == "café_bus"


def test_an_exact_name_comes_before_one_spelled_alike():
    assert one_of("principal", "my_ipa", ["My IPA", "my-ipa", "my_ipa"]) == "my_ipa"


@pytest.mark.parametrize(
    ("typed", "hint"), [("ebike", "did you mean 'E-bike'"), (3, "choose from E-bike, car")]
)
def test_an_unknown_name_gets_a_hint(typed, hint):
    with pytest.raises(IncentivaError, match=hint):
        one_of("option", typed, ["E-bike", "car"])
