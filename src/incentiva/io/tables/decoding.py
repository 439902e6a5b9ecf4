"""Turn a file's bytes into text, and never garble it in silence."""

import logging
import math
import re

import charset_normalizer

from incentiva.core.errors import IncentivaError

# In order of preference. A table has too little prose to tell code pages apart: given a second one to
# choose from, detectors misread ordinary Windows-1252 names.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Ends of Windows-1252 words that are valid UTF-8 by chance: JOSÉ’s, „Weiß“, « café ».
_UTF_8_BY_CHANCE = re.compile(
    rb"[\xc6-\xdf][\x85\x92-\x94\x96\x97\xa0\xae\xbb](?<=[A-Za-z]..)|[\xe0\xe8\xe9]\xa0"
)
_ACCENTED_WORD = re.compile(r"[^\x00-\x7f](?:\w|[^\x00-\x7f]){0,20}")
_OPTION = "encoding= (--encoding on the command line)"


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise IncentivaError(
            f"unknown encoding {encoding!r}; use a name such as utf-8, windows-1250, mac-roman or shift-jis"
        ) from None


def decode(name: str, content: bytes, encoding: str | None) -> str:
    text = _as_found(name, content) if encoding is None else _as_named(name, content, encoding)
    _refuse_binary(name, text)
    return text.removeprefix("\ufeff").rstrip("\x1a")


def _as_named(name: str, content: bytes, encoding: str) -> str:
    text = _strictly(name, content, encoding)
    # Most code pages accept any bytes, so the right name for last week's file would garble this week's.
    as_utf_8 = content.decode("utf-8", "ignore")
    is_utf_8 = not content.isascii() and len(as_utf_8.encode()) == len(content)
    if is_utf_8 and as_utf_8.removeprefix("\ufeff") != text.removeprefix("\ufeff"):
        raise IncentivaError(f"{name} is UTF-8, not {encoding}; leave out {_OPTION}")
    return text


def _as_found(name: str, content: bytes) -> str:
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    reading = min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if reading is not None and reading.encoding != "cp1252":
        return str(reading)
    _refuse_binary(name, content.decode("latin-1"))
    # Detectors take damaged UTF-8 for a code page, which turns every intact José into JosÃ©.
    if reading is None or not _UTF_8_BY_CHANCE.sub(b" ", content).decode("utf-8", "ignore").isascii():
        return _strictly(name, content, "UTF-8")
    text = str(reading)
    if found := _ACCENTED_WORD.search(text):
        before = re.split(r"\W", text[max(found.start() - 20, 0) : found.start()])[-1]
        logging.getLogger("incentiva").warning(
            f"{name} is not Unicode and was read as Windows-1252, in which line "
            f"{_last_line(text[: found.start()])} has {before + found[0]!r}; "
            f"if letters are wrong, name the file's encoding with {_OPTION}"
        )
    return text


def _strictly(name: str, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = _last_line(error.object[: error.start].decode(encoding, "replace"))
        raise IncentivaError(
            f"{name}, line {line}: the byte 0x{error.object[error.start]:02X} is not valid {encoding}; "
            f"correct that line, or name the file's encoding with {_OPTION}"
        ) from None
    except UnicodeError:  # Some codecs do not say where.
        raise IncentivaError(f"{name} is not valid {encoding}; name its encoding with {_OPTION}") from None


def _refuse_binary(name: str, text: str) -> None:
    if "\0" in text or text.startswith("%PDF"):
        raise IncentivaError(
            f"{name} is binary, damaged or in another encoding; save it as CSV UTF-8 or as .xlsx, "
            f"or name its encoding with {_OPTION}"
        )


def _last_line(text: str) -> int:
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")
