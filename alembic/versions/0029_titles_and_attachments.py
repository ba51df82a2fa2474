"""Written titles, counting messages, files in several conversations, and undoing an upload."""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
SPOKEN = sa.text("superseded = false AND role IN ('user', 'assistant', 'agent')")


def upgrade() -> None:
    op.create_index(
        "ix_message_spoken", "message", ["conversation_pk"], sqlite_where=SPOKEN, postgresql_where=SPOKEN
    )
    op.create_table(
        "written_title",
        sa.Column("conversation_pk", KEY, nullable=False),
        sa.Column("text", sa.String(), nullable=True),
        sa.Column("through_turn", sa.Integer(), nullable=False),
        sa.Column("is_final", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("conversation_pk"),
    )
    op.create_table(
        "attachment",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False, index=True),
        sa.Column("document_pk", KEY, nullable=False),
        sa.Column("conversation_pk", KEY, nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["conversation_pk"], ["conversation.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("document_pk", "conversation_pk"),
        sqlite_autoincrement=True,
    )
    op.add_column("upload", sa.Column("undo_key", sa.String(), nullable=True))
    op.create_table(
        "upload_undo",
        sa.Column("document_pk", KEY, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("replaced", sa.JSON(), nullable=True),
        sa.Column("data", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["document_pk"], ["document.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("document_pk"),
    )
