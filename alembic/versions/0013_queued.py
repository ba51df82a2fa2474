"""A status of its own for a question that waits its turn, which used to be stored as failed."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.execute(
        """
        UPDATE message SET status = 'queued'
        WHERE status = 'failed' AND (conversation_pk, id) IN (
            SELECT conversation_pk, question FROM slack_answer WHERE status = 'owed'
        )
        """
    )
