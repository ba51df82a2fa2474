"""The offset from UTC at which each message was sent."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("message", sa.Column("utc_offset", sa.Integer(), nullable=True))
