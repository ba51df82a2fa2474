"""Where messages hold secrets, and deleted text whose retellings are still to be hidden."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("message", sa.Column("secrets", sa.JSON(), nullable=True))
    unmarked = sa.text("secrets IS NULL")
    op.create_index(
        "ix_message_unmarked",
        "message",
        ["conversation_pk", "seq"],
        sqlite_where=unmarked,
        postgresql_where=unmarked,
    )
    op.create_table(
        "erased_text",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("message_pk", sa.BigInteger(), nullable=False),
        sa.Column("conversation", sa.String(), nullable=True),
        sa.Column("message_id", sa.String(), nullable=True),
        sa.Column("turn", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_erased_text_owner_pk"), "erased_text", ["owner_pk"], unique=False)
