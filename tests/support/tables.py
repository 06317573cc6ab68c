"""The manual's tables of what each runtime honours."""

from hookstead.adapters import Feature


def feature_table(runtimes, instead):
    """Return it in Markdown. `instead(runtime, feature)` says what happens, or `None` for yes."""
    names = sorted(runtimes)
    rows = [["Answer", *names, "Where not"], ["---"] * (len(names) + 2)]
    for feature in Feature:
        cells, lacking = [instead(runtimes[name], feature) for name in names], {}
        for name, cell in zip(names, cells, strict=True):
            lacking.setdefault(cell, []).append(name)
        notes = sorted((each for each in lacking.items() if each[0]), key=lambda n: -len(n[1]))
        others = [f"{', '.join(who)}: {what}" for what, who in notes[1:]]
        note = "; ".join([*(what for what, _ in notes[:1]), *others])
        rows.append([feature.value[0], *("no" if cell else "yes" for cell in cells), note])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
