"""Incidents, and what each host's recorder says of itself."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("hosts", sa.Column("is_recording", sa.Boolean()))
    op.add_column("hosts", sa.Column("recorder_problem", sa.Text()))
    op.add_column("hosts", sa.Column("timeline", sa.Text()))
    op.add_column("hosts", sa.Column("timeline_at", sa.DateTime(timezone=True)))
    op.create_table(
        "incidents",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("host_id", sa.Integer(), sa.ForeignKey("hosts.id"), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("began_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column("causes", JSONB()),
        sa.Column("series_id", sa.Integer()),
        sa.Column("is_told", sa.Boolean(), nullable=False),
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id", ondelete="SET NULL"), index=True),
        sa.UniqueConstraint("host_id", "token"),
    )
    op.create_index(None, "incidents", ["host_id", "began_at"])
