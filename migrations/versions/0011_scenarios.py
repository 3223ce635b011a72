"""Let the hosts of a run agree on when their loads start and stop"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("assignments", sa.Column("proposed", JSONB()))
