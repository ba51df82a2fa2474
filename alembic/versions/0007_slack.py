"""The tables of: slack."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "slack_seen",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "slack_answer",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("question", sa.String(), nullable=False),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("thread_ts", sa.String(), nullable=True),
        sa.Column("user", sa.String(), nullable=False),
        sa.Column("user_team", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("is_withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_slack_answer_conversation_pk"), "slack_answer", ["conversation_pk"], unique=False
    )
    op.create_index(
        "ix_slack_answer_owed",
        "slack_answer",
        ["conversation_pk", "pk"],
        unique=False,
        sqlite_where=sa.text("status = 'owed'"),
        postgresql_where=sa.text("status = 'owed'"),
    )
    op.create_table(
        "slack_event",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("conversation_pk", KEY, nullable=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("conversation", sa.String(), nullable=False),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("thread_ts", sa.String(), nullable=True),
        sa.Column("ts", sa.String(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("user", sa.String(), nullable=False),
        sa.Column("user_team", sa.String(), nullable=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("response_url", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_slack_event_conversation_pk"), "slack_event", ["conversation_pk"], unique=False)
    op.create_index(op.f("ix_slack_event_owner_pk"), "slack_event", ["owner_pk"], unique=False)
    op.create_table(
        "slack_post",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("answer_pk", KEY, nullable=False),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("ts", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["answer_pk"], ["slack_answer.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_slack_post_address", "slack_post", ["channel", "ts"], unique=False)
    op.create_index(op.f("ix_slack_post_answer_pk"), "slack_post", ["answer_pk"], unique=False)
