"""The documents that each message cites."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
PAGE = 500
MESSAGE = sa.table(
    "message", sa.column("pk"), sa.column("owner_pk"), sa.column("role"), sa.column("details", sa.JSON())
)


def upgrade() -> None:
    citation = op.create_table(
        "citation",
        sa.Column("pk", KEY, nullable=False),
        sa.Column("owner_pk", KEY, nullable=False),
        sa.Column("message_pk", KEY, nullable=False),
        sa.Column("in_library", sa.Boolean(), nullable=False),
        sa.Column("document_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["owner_pk"], ["owner.pk"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_pk"], ["message.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
    )
    fill(citation)
    op.create_index(op.f("ix_citation_owner_pk"), "citation", ["owner_pk"], unique=False)
    op.create_index(op.f("ix_citation_message_pk"), "citation", ["message_pk"], unique=False)
    in_library = sa.text("in_library = true")
    op.create_index(
        "ix_citation_library", "citation", ["pk"], sqlite_where=in_library, postgresql_where=in_library
    )


def fill(citation: sa.Table) -> None:
    connection, after = op.get_bind(), 0
    replies = sa.select(MESSAGE).where(MESSAGE.c.role != "user").order_by(MESSAGE.c.pk).limit(PAGE)
    while page := connection.execute(replies.where(MESSAGE.c.pk > after)).all():
        rows = [
            {"owner_pk": row.owner_pk, "message_pk": row.pk, "in_library": in_library, "document_id": id}
            for row in page
            for in_library, id in cited_in(row.details)
        ]
        if rows:
            connection.execute(citation.insert(), rows)
        after = page[-1].pk


def cited_in(details: object) -> set[tuple[bool, str]]:
    cited = set()
    match details:
        case {"sources": list(sources)}:
            for source in sources:
                match source:
                    case {"kind": "document", "library": bool(in_library), "document": str(id)}:
                        cited.add((in_library, id.replace("\0", "\ufffd")))
    return cited
