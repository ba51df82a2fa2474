"""Drop the instructions and parameters that answered questions used to keep."""

from alembic import op

revision = "0025"
down_revision = "0024"

WITHOUT_OPTIONS = {
    "sqlite": "json_remove(details, '$.options')",
    "postgresql": "CAST(CAST(details AS jsonb) - 'options' AS json)",
}


def upgrade() -> None:
    op.execute(
        f"""
        UPDATE message SET details = {WITHOUT_OPTIONS[op.get_bind().dialect.name]}
        WHERE role = 'user' AND status != 'pending' AND CAST(details AS text) LIKE '%"options"%'
        """
    )
