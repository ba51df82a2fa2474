"""The rating of a reply."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.add_column("message", sa.Column("rating", sa.String(), nullable=True))
    op.add_column("message", sa.Column("rating_comment", sa.String(), nullable=True))
    op.add_column("message", sa.Column("rated_at", sa.DateTime(timezone=True), nullable=True))
    for name, columns, where in (
        ("ix_message_rated", ["rating", "rated_at", "pk"], sa.text("rating IS NOT NULL")),
        ("ix_message_commented", ["owner_pk"], sa.text("rating_comment IS NOT NULL")),
    ):
        op.create_index(name, "message", columns, sqlite_where=where, postgresql_where=where)
