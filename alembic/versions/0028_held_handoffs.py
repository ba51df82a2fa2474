"""When a handoff was taken, how far its agent has read, and the customer's name and shared files."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    op.add_column("handoff", sa.Column("name", sa.String(), nullable=True))
    op.add_column("handoff", sa.Column("taken_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("handoff", sa.Column("taken_seq", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("handoff", sa.Column("read_seq", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("handoff", sa.Column("files", sa.JSON(), nullable=True))
