"""Documents' files, titles, URLs and unread pages, and the progress of uploads."""

from bisect import bisect_right

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
UNREAD = "[This page is an image without text.]"


def upgrade() -> None:
    op.add_column("document", sa.Column("unread_pages", sa.JSON(), nullable=True))
    for name in ("title", "url", "given_title", "given_url"):
        op.add_column("document", sa.Column(name, sa.String(), nullable=True))
    for name in ("given_title", "given_url"):
        op.add_column("upload", sa.Column(name, sa.String(), nullable=True))
    op.create_table(
        "document_file",
        sa.Column("document_pk", KEY, nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("edition", sa.String(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("document_pk"),
    )
    op.create_table(
        "upload_progress",
        sa.Column("upload_pk", KEY, nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["upload_pk"], ["upload.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("upload_pk"),
    )
    _find_unread_pages(op.get_bind())


def _find_unread_pages(connection: sa.Connection) -> None:
    """Record the scanned pages of the stored PDFs, whose text marks each of them."""
    lists = (sa.column(name, sa.JSON()) for name in ("page_starts", "unread_pages"))
    document = sa.table("document", sa.column("pk"), sa.column("text", sa.String()), *lists)
    for pk in connection.scalars(sa.select(document.c.pk).where(document.c.text.contains(UNREAD))).all():
        chosen = document.c.pk == pk
        text, starts = connection.execute(
            sa.select(document.c.text, document.c.page_starts).where(chosen)
        ).one()
        if pages := sorted({bisect_right(starts, at) for at in starts if text.startswith(UNREAD, at)}):
            connection.execute(document.update().where(chosen).values(unread_pages=pages))
