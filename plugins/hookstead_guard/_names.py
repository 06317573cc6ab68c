"""Writing a long set of names without quotes and commas."""


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())
