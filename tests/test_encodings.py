import pytest

from incentiva.core.errors import IncentivaError
from incentiva.io.tables import read_table
from incentiva.simulation.menus import read_menus

WESTERN = ["Zoë", "José", "Núñez", "João", "Søren", "Niccolò", "Þór", "O’Brien", "€5", "SÃO JOÃO", "Ärzte"]
UTF_8_BY_CHANCE = ["JOSÉ’S Café", "„Weiß“", "«\xa0café\xa0»"]
NAMED = {
    "windows-1250": "Wałęsa",
    "windows-1251": "Ольга",
    "windows-1252": "Zoë",
    "mac-roman": "Hélène",
    "shift-jis": "佐藤",
    "utf-16-le": "Ольга",
    "utf-16": "Zoë",
    "UTF8": "Zoë",
    "utf-8-sig": "Zoë",
}


@pytest.fixture
def people(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "people.csv").write_bytes(content)
        return read_table(tmp_path / "people.csv", ["person"], encoding=encoding).text("person").to_list()

    return read


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize("name", WESTERN + UTF_8_BY_CHANCE)
def test_windows_1252_is_read_with_a_warning(people, caplog, name, rows):
    assert people(("person\n" + f"{name}\n" * rows).encode("cp1252")) == [name] * rows
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("incentiva", "WARNING")
    assert "Windows-1252" in record.message and "--encoding" in record.message


def test_the_warning_shows_what_became_of_another_code_page(people, caplog):
    people("person\nAnn\nLech Wałęsa\n".encode("cp1250"))
    assert "line 3 has 'Wa³êsa'" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["Ann", "Zoë", "佐藤"])
def test_unicode_needs_no_word(people, caplog, name, encoding):
    assert people(f"person\n{name}\n".encode(encoding)) == [name]
    assert not caplog.records


@pytest.mark.parametrize(("encoding", "name"), NAMED.items())
def test_a_named_encoding(people, caplog, encoding, name):
    assert people(f"person\n{name}\n".encode(encoding), encoding) == [name]
    assert not caplog.records


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["José", "Wałęsa", "Ольга", "佐藤", "O’Brien", "Ștefan", "\ufeffAnn"])
def test_one_bad_byte_in_utf_8_names_its_line(people, name, encoding):
    for byte in b"\x80\x81\xa0\xc3\xe9\xff":
        for end in ("\n", "\r\n", "\r"):
            with pytest.raises(IncentivaError, match=f"people.csv, line 3: the byte 0x{byte:X}.*--encoding"):
                people(f"person{end}{name}{end}Ren".encode() + bytes([byte]), encoding)


def test_a_little_utf_8_after_much_windows_1252(people):
    with pytest.raises(IncentivaError, match="line 2"):
        people(("person\n" + "Zoë\n" * 5000).encode("cp1252") + "José\n".encode())


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        *((b"person\nAnn", name, "unknown encoding") for name in ("klingon", "", "hex", 1252)),
        (b"person\nAnn\n\x81", "cp1252", "line 3: the byte 0x81 is not valid cp1252"),
        ("person\nAnn\nBo".encode("utf-16")[:-1], "utf-16", "line 3"),
        ("person\nZoë".encode(), "cp1250", "is UTF-8, not cp1250"),
        ("person\nAnn".encode("utf-8-sig"), "cp1252", "is UTF-8, not cp1252"),
        ("person\nAnn".encode("utf-16"), "cp1252", "another encoding"),
    ],
)
def test_a_wrong_encoding_is_refused(people, content, encoding, message):
    with pytest.raises(IncentivaError, match=message):
        people(content, encoding)


def test_menus_take_an_encoding(tmp_path):
    (tmp_path / "menus.csv").write_bytes("menu,цена\n1,0.5\n".encode("cp1251"))
    assert read_menus(tmp_path / "menus.csv", ["цена"], encoding="cp1251")["actions"].tolist() == [[0.5]]
