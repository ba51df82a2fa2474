"""The tables of: answers."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "map_result",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("document_pk", KEY, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.Column("source_opening", sa.String(), nullable=False),
        sa.Column("source_length", sa.Integer(), nullable=False),
        sa.Column("source_digest", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("owner_pk", "key"),
    )
    op.create_index(op.f("ix_map_result_document_pk"), "map_result", ["document_pk"], unique=False)
