"""The tables of: key info."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "fact_statement",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("fact_id", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.Column("folded", sa.String(), nullable=False),
        sa.Column("said_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=True),
        sa.Column("conversation_pk", KEY, nullable=True),
        sa.Column("message_pk", KEY, nullable=True),
        sa.Column("document_id", sa.String(), nullable=True),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("end", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_pk"], ["message.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_fact_statement_conversation_pk"), "fact_statement", ["conversation_pk"], unique=False
    )
    op.create_index("ix_fact_statement_fact", "fact_statement", ["owner_pk", "fact_id"], unique=False)
    op.create_index(op.f("ix_fact_statement_message_pk"), "fact_statement", ["message_pk"], unique=False)
    op.create_index("ix_fact_statement_owner", "fact_statement", ["owner_pk", "pk"], unique=False)
    op.create_index("ix_fact_statement_value", "fact_statement", ["owner_pk", "folded"], unique=False)
