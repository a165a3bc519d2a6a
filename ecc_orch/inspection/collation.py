"""Dictionary order, as JavaScript's `localeCompare` gives it for Latin text, whatever the user's locale."""

import unicodedata

_BEFORE_LETTERS = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"
_RANKS = {ord(char): rank for rank, char in enumerate(_BEFORE_LETTERS)}


def dictionary_order(text: str) -> tuple[str, str, str]:
    """A sort key: letters first, then their accents, then lower case before upper."""
    decomposed = unicodedata.normalize("NFD", text)
    folded = decomposed.casefold()
    letters = folded if folded.isascii() else "".join(char for char in folded if not unicodedata.combining(char))
    return letters.translate(_RANKS), folded, decomposed.swapcase()
