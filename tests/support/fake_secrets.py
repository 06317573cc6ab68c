"""Made-up secrets. They are put together here, so that no scanner takes the source for a leak."""

import random
import string

ALNUM = string.ascii_letters + string.digits
UPPER = string.ascii_uppercase + string.digits
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length}/{seed}").choices(alphabet, k=length))


def key_block(label="RSA PRIVATE", lines=4):
    body = [noise(64, ALNUM + "+/", seed) for seed in range(lines)]
    return [f"-----BEGIN {label} KEY-----", *body, noise(10) + "==", f"-----END {label} KEY-----"]


GITHUB = "ghp_" + noise(36)
