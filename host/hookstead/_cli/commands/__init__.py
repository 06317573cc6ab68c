"""Each module declares its commands in `add_commands`. What is heavy is imported when one runs."""

from . import (
    approvals,
    clients,
    daemon,
    demo,
    doctor,
    executor,
    migrate,
    new,
    plugins,
    replay,
    run,
    status,
    threads,
    tokens,
    trust,
    try_out,
)

# In the order of `hookstead --help`.
MODULES = (
    demo,
    run,
    threads,
    approvals,
    plugins,
    trust,
    new,
    try_out,
    replay,
    clients,
    doctor,
    status,
    daemon,
    executor,
    tokens,
    migrate,
)
