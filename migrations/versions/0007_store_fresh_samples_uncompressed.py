"""Store fresh samples uncompressed, since they last only minutes"""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("ALTER TABLE fresh_samples ALTER COLUMN rows SET STORAGE EXTERNAL")
