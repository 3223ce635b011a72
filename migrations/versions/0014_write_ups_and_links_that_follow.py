"""Write-ups, and links that follow a run."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("shares", sa.Column("write_up_title", sa.Text(), nullable=True))
    op.add_column("shares", sa.Column("following", postgresql.JSONB(), nullable=True))
