"""Quantities as people read them."""

from datetime import timedelta

from rich.filesize import decimal


def size_text(size: float) -> str:
    return decimal(int(size))


def time_text(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def printable(text: str) -> str:
    """A user's text with control characters spelt out, so that a file's name cannot drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
