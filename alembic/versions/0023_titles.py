"""The title of a conversation."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.add_column("conversation", sa.Column("title", sa.String(), nullable=True))
