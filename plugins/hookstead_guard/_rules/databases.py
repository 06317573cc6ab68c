"""Dropping or emptying databases."""

import re
from collections.abc import Sequence

from hookstead.shell import UNKNOWN, Command

from .._workspace import Zone
from .context import RuleContext
from .rule import Rule

_SQL_STRING_OR_COMMENT = re.compile(r"'[^']*+'|--\s[^\n]*|/\*(?:[^*]|\*(?!/))*+(?:\*/)?")
_SQL_DROP = re.compile(
    r"(?:\b|^-[ce])drop\s+(?:database|schema|table|keyspace|user|role|owned|column|tablespace)\b"
    r"|(?:^|[=\n]|^-[ce])[ \t]{0,40}truncate\s+[\w\"`]",
    re.IGNORECASE,
)
_SQL_CHANGE = re.compile(
    r"(?:\b|^-[ce])(?:delete\s+from|update\s+\S{1,200}\s+set)\b", re.IGNORECASE
)
_SQL_LIMITED = re.compile(
    r"\bwhere\b(?!\s+(?:1\s*=\s*1|true|1)\s*$)|^\s*explain\b(?!\s+analy)", re.IGNORECASE
)
_OTHER_DROP = re.compile(
    r"^\s?(?:call \S+ )?flush(?:all|db)\b"
    r"|dropDatabase|\.drop\(\)|\.(?:deleteMany|remove)\(\s*(?:\{\s*\}\s*)?\)"
    r"|\.objects\.all\(\)\.delete\(|\b[A-Z]\w{0,80}\.(?:delete|destroy)_all|\(n\) detach delete"
    rf"|^(?:del|unlink) {UNKNOWN}$",
    re.IGNORECASE | re.MULTILINE,
)
_REDIS_OPTIONS = "-h -p -s -a -u -n -r -i -t --user --pass --cacert --cert --key --sni"
_SQL_CLIENTS = (
    "sql|psql|pgcli|mysql|mariadb|mycli|sqlite3|sqlite|duckdb|sqlcmd|sqlplus|cqlsh|cockroach"
    "|clickhouse|clickhouse-client|snowsql|usql|bq|turso|wrangler|manage.py"
)
_READ_ONLY_OPTION = re.compile(
    r"--?readonly(?:=[12])?$|file:.*[?&](?:mode=ro|immutable=1)\b"
    r"|.*options=.{0,40}default_transaction_read_only(?:=|%3D)(?:on|true|1)"
)
_READ_ONLY_START = re.compile(
    r"\s*(?:(?:begin|start)(?: transaction)? read only|pragma query_only ?= ?(?:on|true|1))\s*;",
    re.IGNORECASE,
)
_ENDS_READ_ONLY = re.compile(
    r"\.open\b|\\c|\b(?:attach|read.write)\b|\b(?:commit|rollback|end|abort)\b(?![;\s]*+$)"
    r"|(?:read_?only|query_only)\W{1,5}(?:to )?(?:off|false|no|0)",
    re.IGNORECASE,
)


def _is_read_only(command: Command) -> bool:
    """Whether the database itself would refuse every change in this session."""
    texts = (*command.args, command.stdin)
    if any(map(_ENDS_READ_ONLY.search, texts)):
        return False
    first = next((text for text in texts if _destroys(text)), "")
    is_opened_read_only = any(_READ_ONLY_OPTION.match(arg[:500]) for arg in command.args)
    return is_opened_read_only or _READ_ONLY_START.match(first) is not None


def _destroys(sql: str) -> bool:
    return any(
        _SQL_DROP.search(statement)
        or (_SQL_CHANGE.search(statement) and not _SQL_LIMITED.search(statement.strip()))
        for statement in _SQL_STRING_OR_COMMENT.sub(" ", sql).split(";")
    )


def _destroys_rows(command: Command, context: RuleContext) -> bool:
    if command.family in ("sqlite3", "duckdb"):
        file = (command.parse().operands or [":memory:"])[0]
        if file == ":memory:" or context.zone(context.resolve(file, command.cwd)) is Zone.TEMPORARY:
            return False
    return any(map(_destroys, (*command.args, command.stdin))) and not _is_read_only(command)


def _destroys_keys(command: Command, context: RuleContext) -> bool:
    texts: Sequence[str] = command.args
    if command.family.endswith("-cli"):
        # Only the first operand is a command. The rest are keys and values.
        texts = [" ".join(command.parse(_REDIS_OPTIONS).operands)]
    return any(map(_OTHER_DROP.search, (*texts, command.stdin)))


RULES = (
    Rule(
        "sql-destroy",
        "ask",
        "It drops a database or a table, or changes every row of one.",
        "Add a WHERE clause, or write a migration for the user to review.",
        commands=[_SQL_CLIENTS],
        where=_destroys_rows,
    ),
    Rule(
        "store-flush",
        "ask",
        "It empties a database or a collection.",
        "Delete only the keys or documents that this task made.",
        commands=["redis-cli|valkey-cli|keydb-cli|mongo|mongosh|cypher-shell|manage.py|rails"],
        where=_destroys_keys,
    ),
    Rule(
        "database-reset",
        "ask",
        "It drops a database, or resets it to nothing.",
        "Run the migrations forward, or use a new database for the experiment.",
        commands=[
            "dropdb|dropuser|pg_dropcluster|pg_resetwal",
            "mysqladmin|mariadb-admin ... drop",
            "pg_restore -c|--clean",
            "mongorestore --drop",
            "rails|rake ... db:drop*|db:reset|db:purge*|db:migrate:reset|db:truncate_all"
            "|db:schema:load|db:structure:load|db:seed:replant !RAILS_ENV=test",
            "manage.py|django-admin|django flush|reset_db",
            "manage.py|django-admin|django migrate * zero",
            "artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe",
            "prisma migrate reset",
            "prisma db push --force-reset|--accept-data-loss",
            "sequelize|sequelize-cli|typeorm|console db:drop|schema:drop|doctrine:*:drop",
            "alembic downgrade base",
            "flyway ... clean",
            "liquibase ... dropAll|drop-all",
            "mix ecto.drop|ecto.reset",
            "supabase db reset",
            "sqlx|diesel|dotnet ... database drop|reset",
            "etcdctl del --prefix",
            "kafka-topics|kafka-topics.sh --delete",
            "influx bucket delete",
            "npm|pnpm|yarn|bun|make|just|task ... db[:_-]drop|db[:_-]reset|drop[_-]db|reset[_-]db",
            "curl -XDELETE ... *:9200/* !*/_doc/*",
            "curl ... DELETE ... *:9200/* !*/_doc/*",
        ],
    ),
)
