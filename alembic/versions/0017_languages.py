"""Empties the search indexes, whose units and terms have changed. Search and upkeep build them again."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for name in ("message_index", "index_cursor", "document_index"):
        op.execute(sa.table(name).delete())
