"""The ledger of model calls, and the questions that the library could not answer."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def amounts() -> list[sa.Column[Any]]:
    counts = ("calls", "unpriced_calls", "input_tokens", "output_tokens", "cached_tokens")
    return [
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in counts),
        sa.Column("cost", sa.Float(), nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "ledger_owner_day",
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        *amounts(),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("owner_pk", "day"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_ledger_owner_day_day", "ledger_owner_day", ["day"])
    op.create_table("ledger_day", sa.Column("day", sa.Date(), primary_key=True), *amounts())
    op.create_table(
        "erased_owner",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("erased_at", sa.Float(), nullable=False, index=True),
    )
    op.create_table(
        "library_question",
        sa.Column("pk", KEY, primary_key=True),
        sa.Column("owner_pk", KEY, nullable=False, index=True),
        sa.Column("question_pk", KEY, nullable=False, index=True),
        sa.Column("reply_pk", KEY, nullable=False, index=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["question_pk"], ["message.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["reply_pk"], ["message.pk"], ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_library_question_state", "library_question", ["state", "asked_at"])
