"""The tables of: log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "claim",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("token", sa.String(), nullable=False),
        sa.Column("expires_at", sa.Float(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "owner",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("erasures", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tombstone", sa.Column("key", sa.String(), nullable=False), sa.PrimaryKeyConstraint("key")
    )
    op.create_table(
        "conversation",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("last_seq", sa.Integer(), nullable=False),
        sa.Column("summarised_through", sa.Integer(), nullable=False),
        sa.Column("compacted_through", sa.Integer(), nullable=False),
        sa.Column("facts_through", KEY, nullable=False),
        sa.Column("verbatim_tokens", sa.Integer(), nullable=False),
        sa.Column("total_tokens", sa.Integer(), nullable=False),
        sa.Column("silenced", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("owner_pk", "id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_conversation_unread",
        "conversation",
        ["updated_at"],
        unique=False,
        sqlite_where=sa.text("last_seq > summarised_through"),
        postgresql_where=sa.text("last_seq > summarised_through"),
    )
    op.create_table(
        "message",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reply_to", sa.String(), nullable=True),
        sa.Column("hidden", sa.JSON(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("conversation_pk", "id"),
        sa.UniqueConstraint("conversation_pk", "seq"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_message_owner", "message", ["owner_pk", "pk"], unique=False)
    op.create_index(
        "ix_message_pending",
        "message",
        ["conversation_pk", "seq"],
        unique=False,
        sqlite_where=sa.text("status = 'pending'"),
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index("ix_message_turn", "message", ["conversation_pk", "turn", "seq"], unique=False)
    op.create_table(
        "summary",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("parent_pk", KEY, nullable=True),
        sa.Column("level", sa.Integer(), nullable=False),
        sa.Column("first_turn", sa.Integer(), nullable=False),
        sa.Column("last_turn", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("text", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["parent_pk"], ["summary.pk"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_summary_conversation_pk"), "summary", ["conversation_pk"], unique=False)
    op.create_index(op.f("ix_summary_parent_pk"), "summary", ["parent_pk"], unique=False)
    op.create_index(
        "ix_summary_roots",
        "summary",
        ["conversation_pk", "first_turn"],
        unique=False,
        sqlite_where=sa.text("parent_pk IS NULL"),
        postgresql_where=sa.text("parent_pk IS NULL"),
    )
    op.create_index(
        "ix_summary_stale",
        "summary",
        ["conversation_pk"],
        unique=False,
        sqlite_where=sa.text("text IS NULL"),
        postgresql_where=sa.text("text IS NULL"),
    )
