"""Superseded turns, and the results that compaction keeps."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("owner", sa.Column("branch_changes", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("message", sa.Column("superseded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("message", sa.Column("follows", sa.Integer(), nullable=True))
    op.create_index(
        "ix_message_superseded",
        "message",
        ["owner_pk", "conversation_pk", "follows"],
        sqlite_where=sa.text("superseded = true"),
        postgresql_where=sa.text("superseded = true"),
    )
    op.add_column(
        "conversation", sa.Column("needs_merging", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_index(
        "ix_conversation_unmerged",
        "conversation",
        ["pk"],
        sqlite_where=sa.text("needs_merging = true"),
        postgresql_where=sa.text("needs_merging = true"),
    )
    op.add_column("summary", sa.Column("passed_over", sa.JSON(), nullable=True))
    op.add_column("summary", sa.Column("branch_key", sa.String(), nullable=True))
    op.create_table(
        "compaction_result",
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("first_turn", sa.Integer(), nullable=False),
        sa.Column("last_turn", sa.Integer(), nullable=False),
        sa.Column("only_seq", sa.Integer(), nullable=True),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("conversation_pk", "key"),
    )
