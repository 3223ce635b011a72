"""Index the history for deep pages"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("runs_archived_idx")
    for column in ("created_at", "name"):
        op.drop_index(f"runs_{column}_id_idx")
        op.create_index(None, "runs", ["archived", column, "id"])
    for flag in ("imported", "baseline"):
        op.create_index(None, "runs", [flag], postgresql_where=sa.text(flag))
