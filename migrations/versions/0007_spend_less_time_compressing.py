"""Spend less time compressing"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_HAS_LZ4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"


def upgrade() -> None:
    # They last only minutes.
    op.execute("ALTER TABLE fresh_samples ALTER COLUMN rows SET STORAGE EXTERNAL")
    if op.get_bind().scalar(sa.text(_HAS_LZ4)):
        op.execute("ALTER TABLE uploads ALTER COLUMN data SET COMPRESSION lz4")
