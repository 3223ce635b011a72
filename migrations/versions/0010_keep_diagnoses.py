"""Keep diagnoses, and what a host's page shows live"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("runs", sa.Column("diagnosis", sa.Boolean(), server_default="false", nullable=False))
    op.create_index("runs_diagnosis_idx", "runs", ["diagnosis"], postgresql_where=sa.text("diagnosis"))
    op.add_column("hosts", sa.Column("watches_waiting", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("hosts", sa.Column("viewed_at", sa.DateTime(timezone=True)))
    op.add_column("hosts", sa.Column("survey", sa.Text()))
    op.add_column("hosts", sa.Column("survey_at", sa.DateTime(timezone=True)))
    op.create_table(
        "watches",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("host_id", sa.Integer(), sa.ForeignKey("hosts.id"), index=True),
        sa.Column("host_name", sa.Text(), nullable=False),
        sa.Column("inventory", JSONB(none_as_null=True)),
        sa.Column("order", JSONB(), nullable=False),
        sa.Column("serves", JSONB(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("recording", sa.Text()),
        sa.Column("failure", sa.Text()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
    )
