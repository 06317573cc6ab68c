"""The manual's examples, run as a reader would run them."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
ORDER = [sys.executable, EXAMPLES / "order_workflow.py"]


def run(*command, typed=""):
    done = subprocess.run(command, input=typed, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_the_first_agent_waits_for_an_approval_across_a_restart():
    page = (EXAMPLES.parent / "start" / "app.md").read_text()
    [program] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)

    [first] = run(sys.executable, "-c", program)
    [second] = run(sys.executable, "-c", program, typed="y")

    assert second == "Refund A1? completed: Refunded A1."
    assert f"$ python support.py\n{first}\n" in page


def test_an_order_that_is_killed_half_way_finishes_with_one_payment():
    with subprocess.Popen(
        [*ORDER, "A-1", "2", "--slow"], stdout=subprocess.PIPE, text=True
    ) as first:
        try:
            before = [first.stdout.readline().strip() for _ in range(5)]
        finally:
            first.kill()
    assert before == [
        "... received",
        "place_order: success: Placed, after reading 2 messages.",
        "validate: success: Valid.",
        "pay: success: Paid 1000 cents.",
        "... shipping",
    ]
    assert run(*ORDER, "A-1", "2") == ["ship: success: Shipped.", "completed; follow-ups due: 1"]
    assert Path("payments.txt").read_text() == "A-1 1000\n"


def test_an_order_that_fails_validation_is_not_paid():
    *_, validation, payment, shipping, ending = run(*ORDER, "A-2", "0")
    assert validation == "validate: error: An order needs at least one item."
    assert payment.startswith("pay: denied: Not run")
    assert shipping.startswith("ship: denied: Not run")
    assert ending == "stopped; follow-ups due: 0"
    assert not Path("payments.txt").exists()


def test_a_writer_and_a_reviewer_take_turns():
    lines = run(sys.executable, EXAMPLES / "writer_and_reviewer.py")
    assert [line.partition(":")[0] for line in lines[:4]] == ["writer", "reviewer"] * 2
    assert lines[3:] == ["reviewer: APPROVED", "completed"]
