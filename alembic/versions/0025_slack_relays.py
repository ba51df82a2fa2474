"""What Slack needs to show the messages of a conversation that is handed off."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("slack_answer", sa.Column("message", sa.String(), nullable=True))
    op.create_table(
        "slack_relay",
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("thread_ts", sa.String(), nullable=True),
        sa.Column("user", sa.String(), nullable=False),
        sa.Column("user_team", sa.String(), nullable=False),
        sa.Column("through_seq", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("conversation_pk"),
    )
