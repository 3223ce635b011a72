"""Note how far a resumed run was thinned"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("runs", sa.Column("thinned_until_ms", sa.BigInteger()))
