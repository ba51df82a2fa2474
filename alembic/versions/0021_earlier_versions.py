"""The earlier version of a document, and stored results of comparing two drafts."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "earlier_version",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("document_pk", KEY, nullable=False),
        sa.Column("filename", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("outline", sa.JSON(), nullable=False),
        sa.Column("page_starts", sa.JSON(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("document_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "comparison_result",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("new_document_pk", KEY, nullable=False),
        sa.Column("old_document_pk", KEY, nullable=False, index=True),
        sa.Column("earlier_version_pk", KEY, nullable=True, index=True),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["new_document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["old_document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["earlier_version_pk"], ["earlier_version.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("new_document_pk", "old_document_pk", "key"),
    )
