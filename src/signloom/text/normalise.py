"""One spelling for text that differs only in how it was typed or saved."""

import unicodedata


def clean(text: str) -> str:
    """Compose accents and collapse white space. Case and punctuation stay."""
    return " ".join(unicodedata.normalize("NFC", text).split())
