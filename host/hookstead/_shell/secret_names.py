"""Telling from its name whether a variable holds a secret."""

import re

SECRET_NAME = re.compile(
    r"(?:SECRET|TOKEN|PASSWORD|PASSWD|_PASS|(?:API|SECRET|PRIVATE|ACCESS|MASTER)_?KEY)$"
)
SECRET_WORD = re.compile("secret|token|passw|key|credential|begin|akia", re.IGNORECASE)
"""Words that mark a search, such as a `grep`, as a search for secrets."""
PLAIN_NAME = re.compile(
    r"(?:^|_)(?:PORT|HOST|HOSTNAME|DOMAIN|ENV|ENVIRONMENT|STAGE|MODE|DEBUG|LEVEL|NAME|VERSION|TAG"
    r"|REGION|PROFILE|MODEL|DIR|ROOT|PATH|FILE|HOME|USER|SHELL|LANG|TERM|TZ|PROXY|TIMEOUT|CI"
    r"|NODE|PYTHON|(?:OLD)?PWD(?<!_PWD)|TMPDIR|IFS|PYTHONPATH|(?:BASE|APP|API|SITE)_URL)$"
)
"""Names whose values are no secrets, even if a `.env` file sets them."""
