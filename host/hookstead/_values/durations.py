"""Lengths of time, as people type them."""

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_UNIT = "s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?"
_AMOUNT = rf"([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?) ?({_UNIT}) ?"


def parse_duration(text: str) -> float | None:
    """Return the seconds in a text such as `10m` or `1h30m`, or `None` if it is no duration."""
    text = text.strip().lower()
    if len(text) > 100 or not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    return sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_AMOUNT, text))
