"""Withdrawn, merged and unread key info, and the messages that may change it."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for name in ("about", "merged_into"):
        op.add_column("fact_statement", sa.Column(name, sa.String(), nullable=True))
    for name in ("is_unread", "withdraws"):
        flag = sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        op.add_column("fact_statement", flag)
    spent = sa.Column("early_reading_tokens", sa.Integer(), nullable=False, server_default="0")
    op.add_column("conversation", spent)

    op.create_table(
        "unchecked_message",
        sa.Column("message_pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("closeness", sa.Float(), nullable=True),
        sa.Column("is_tried", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["message_pk"], ["message.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("message_pk"),
    )
    op.create_index(op.f("ix_unchecked_message_owner_pk"), "unchecked_message", ["owner_pk"], unique=False)
