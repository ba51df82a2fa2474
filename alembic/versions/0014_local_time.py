"""Each owner's time zone, and the offsets from UTC of messages and summaries."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("message", sa.Column("utc_offset", sa.Integer(), nullable=True))
    op.add_column("summary", sa.Column("start_utc_offset", sa.Integer(), nullable=True))
    op.add_column("summary", sa.Column("end_utc_offset", sa.Integer(), nullable=True))
    op.add_column("owner", sa.Column("time_zone", sa.String(), nullable=True))
    op.add_column("owner", sa.Column("time_zone_since", sa.DateTime(timezone=True), nullable=True))
