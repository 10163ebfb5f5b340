"""The one check of the names and reasons that users give, and the form in which they are searched and sorted."""

import unicodedata

from streamwatch.errors import InputError

MAX_NAME, MAX_REASON = 200, 2000
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0))
_DIRECTION_MARKS = (0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_ZERO_WIDTH = (0x00AD, 0x200B, 0x2060, 0xFEFF)
"""The joiners U+200C and U+200D are not among these, as Persian and Indic names are spelt with them."""
_ONE_LINE = dict.fromkeys(_CONTROLS, " ") | dict.fromkeys(_DIRECTION_MARKS + _ZERO_WIDTH, "")
_LINES = {code: text for code, text in _ONE_LINE.items() if chr(code) not in "\t\r\n"}
_AS_TYPED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys("'`\u00b4\u02bb\u02bc\u2018\u2019\u200c\u200d", "")
    | dict.fromkeys("-\u2010\u2011\u2013\u2014", " ")
)
"""Letters that Unicode does not split into a base and an accent, apostrophes, and hyphens."""


def one_line(text: str) -> str:
    """Without the invisible characters that pasting brings along, which can also reorder or hide the text beside it."""
    return unicodedata.normalize("NFC", " ".join(_encodable(text).translate(_ONE_LINE).split()))


def without_controls(text: str) -> str:
    """As `one_line`, but spaces and line breaks stay."""
    return _encodable(text).translate(_LINES)


def tidy(name: str) -> str:
    """A name of a person, list or user, as it is stored."""
    tidied = one_line(name)
    if not 0 < len(tidied) <= MAX_NAME:
        raise InputError(f"a name takes 1 to {MAX_NAME} characters")
    return tidied


def tidy_reason(reason: str) -> str:
    if len(reason) > MAX_REASON:
        raise InputError(f"a reason takes up to {MAX_REASON} characters")
    return without_controls(reason)


def same(first: str, second: str) -> bool:
    """Names that differ only in case are one name. José and Jose are two."""
    return first.casefold() == second.casefold()


def folded(text: str) -> str:
    """In lower case and without accents or apostrophes, so that "jose obrien" finds José O'Brien."""
    letters = unicodedata.normalize("NFKD", one_line(text).casefold().translate(_AS_TYPED)).casefold()
    return " ".join("".join(each for each in letters if not unicodedata.combining(each)).translate(_AS_TYPED).split())


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
