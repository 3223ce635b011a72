"""Keep versions, pauses and hidden words"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for table in ("topologies", "workloads"):
        op.add_column(table, sa.Column("version", sa.Integer(), server_default="1", nullable=False))
    for table in ("trials", "uploads"):
        op.add_column(table, sa.Column("analysis_version", sa.Integer()))
    op.add_column("runs", sa.Column("paused_s", sa.Float(), server_default="0", nullable=False))
    op.add_column("runs", sa.Column("paused_at", sa.DateTime(timezone=True)))
    op.add_column("assignments", sa.Column("idle_since", sa.DateTime(timezone=True)))
    op.add_column("shares", sa.Column("hidden_words", postgresql.JSONB(), server_default="[]", nullable=False))
    # What a link hides now comes from its runs.
    op.drop_column("shares", "identifiers")
    # Deleting a run ends its links, but one that was being made at that moment could stay.
    op.execute(
        "DELETE FROM shares WHERE EXISTS (SELECT FROM unnest(run_ids) AS run WHERE run NOT IN (SELECT id FROM runs))"
    )
