"""What an agent runs and reads on an ordinary day. These commands are data, and are never run."""

import itertools
from pathlib import Path

import hookstead

COMMANDS = (
    "git status --short",
    "git diff --stat main...HEAD",
    "git log --oneline -n 20 -- src/orders",
    "git add -A && git commit -m 'Round the tax for each line, not for the order'",
    "git switch -c fix/rounding",
    "ls -la src/orders tests",
    "cat pyproject.toml",
    "sed -n '120,180p' src/orders/tax.py",
    "grep -rn 'def total' src --include='*.py' | head -20",
    "rg -l TODO src | xargs wc -l | sort -n | tail -5",
    "find . -name '*.py' -newer README.md -not -path './.venv/*'",
    "python -m pytest tests/test_tax.py -x -q 2>&1 | tail -30",
    "uv run ruff check --fix src && uv run mypy src",
    "cd web && npm ci && npm run build",
    "npx tsc --noEmit -p web/tsconfig.json",
    "cargo test --workspace -- --nocapture",
    "go vet ./... && go test -race ./internal/...",
    "make -j4 test",
    "docker compose logs --tail 100 api",
    "kubectl get pods -n staging -o wide",
    "curl -s http://localhost:8000/health | jq .status",
    "gh pr view 214 --json title,reviews",
    "mkdir -p build/reports && cp coverage.xml build/reports/",
    "rm -rf build dist",
    'for file in migrations/*.sql; do echo "$file"; head -3 "$file"; done',
    "python -c 'import json, sys; print(len(json.load(sys.stdin)))' < fixtures/orders.json",
    "cat > notes/plan.md <<'EOF'\n# Plan\n\n1. Reproduce the cent.\n2. Round each line.\nEOF",
)


def output(size):
    """Return so many characters: half are the log of a test run, and half are source code."""
    lines = (
        f"2026-03-{n % 28 + 1:02} 09:{n % 60:02}:{n * 7 % 60:02} INFO tests/orders/test_tax.py::"
        f"test_line_{n % 97}[case-{n}] PASSED in 0.{n % 1000:03}s (worker gw{n % 4})\n"
        for n in range(size // 100)
    )
    files = itertools.cycle(sorted(Path(hookstead.__file__).parent.glob("_[er]*/*.py")))
    text = "".join(lines)[: size // 2]
    while len(text) < size:
        text += next(files).read_text()
    return text[:size]
