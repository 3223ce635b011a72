"""Add roles, the audit log and resuming"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Until now the only user was the admin.
    op.add_column("users", sa.Column("role", sa.Text(), nullable=False, server_default="admin"))
    op.alter_column("users", "role", server_default=None)
    op.add_column("runs", sa.Column("first_step", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("kept_trials", postgresql.JSONB(), nullable=False, server_default="[]"))
    op.create_table(
        "audit_entries",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("actor", "address", "action", "subject")),
    )
