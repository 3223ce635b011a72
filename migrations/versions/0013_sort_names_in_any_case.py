"""Sort names in any letter case."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.drop_index("runs_archived_name_id_idx", "runs")
    op.create_index("runs_by_name_idx", "runs", ["archived", sa.text("lower(name)"), "id"])
