"""Pictures in messages."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("message", sa.Column("pictures", sa.JSON(), nullable=True))
    op.create_table(
        "picture",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("unsent_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("media_type", sa.String(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("conversation_pk", "id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_picture_owner_pk", "picture", ["owner_pk"])
    unsent = sa.text("unsent_since IS NOT NULL")
    op.create_index(
        "ix_picture_unsent", "picture", ["unsent_since"], sqlite_where=unsent, postgresql_where=unsent
    )
