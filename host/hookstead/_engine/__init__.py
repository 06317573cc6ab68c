"""The turn as a state machine, with no I/O and no clock.

`state` folds a journal. The other modules are *flows*: generators that read that state, and
yield either an entry to append or an action to perform, whose result is sent back in. A flow
keeps nothing that matters outside the journal, so a resume is a new flow on the same state.
"""
