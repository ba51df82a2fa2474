"""Promises and open questions, and when each conversation's latest message was sent."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "commitment",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("message_pk", KEY, nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("end", sa.Integer(), nullable=False),
        sa.Column("settled_by_pk", KEY, nullable=True),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_pk"], ["message.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["settled_by_pk"], ["message.pk"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    for column in ("owner_pk", "message_pk", "settled_by_pk"):
        op.create_index(op.f(f"ix_commitment_{column}"), "commitment", [column], unique=False)

    op.add_column("conversation", sa.Column("last_said_at", sa.DateTime(timezone=True), nullable=True))
    op.execute(
        "UPDATE conversation SET last_said_at = "
        "(SELECT max(created_at) FROM message WHERE message.conversation_pk = conversation.pk)"
    )
    op.create_index(
        "ix_conversation_latest", "conversation", ["owner_pk", "last_said_at", "pk"], unique=False
    )
