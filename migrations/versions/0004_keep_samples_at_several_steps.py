"""Keep samples at several steps"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.drop_column("sample_chunks", "rollup")
    op.add_column("sample_chunks", sa.Column("step_s", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("sample_chunks", sa.Column("rolled_up", sa.Boolean(), nullable=False, server_default="false"))
    op.add_column("sample_chunks", sa.Column("lowest", sa.LargeBinary()))
    op.add_column("sample_chunks", sa.Column("highest", sa.LargeBinary()))
    # They are compressed already.
    for column in ("data", "lowest", "highest"):
        op.execute(f"ALTER TABLE sample_chunks ALTER {column} SET STORAGE EXTERNAL")
    op.drop_constraint("sample_chunks_pkey", "sample_chunks")
    op.create_primary_key("sample_chunks_pkey", "sample_chunks", ["series_id", "step_s", "first_ms", "last_ms"])
    op.create_index(None, "sample_chunks", ["series_id", "step_s"], postgresql_where=sa.text("NOT rolled_up"))

    op.add_column("fresh_samples", sa.Column("last_ms", sa.BigInteger()))
    op.execute("UPDATE fresh_samples SET last_ms = (SELECT max((value->-1->0)::bigint) FROM jsonb_each(rows))")
    op.execute("DELETE FROM fresh_samples WHERE last_ms IS NULL")
    op.alter_column("fresh_samples", "last_ms", nullable=False)
    op.alter_column("fresh_samples", "rows", type_=postgresql.JSON())

    op.create_table(
        "sample_digests",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("step", sa.Integer(), primary_key=True),
        sa.Column("content", postgresql.JSONB(), nullable=False),
    )
    op.add_column("runs", sa.Column("thinned", sa.Boolean(), nullable=False, server_default="false"))
    op.add_column("runs", sa.Column("watched_at", sa.DateTime(timezone=True)))
    op.create_index(
        None, "runs", ["ended_at"], postgresql_where=sa.text("NOT thinned AND NOT imported AND NOT baseline")
    )

    # Several times quicker than the default, where Postgres was built with it.
    if op.get_bind().scalar(
        sa.text("SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'")
    ):
        op.execute("ALTER TABLE uploads ALTER data SET COMPRESSION lz4")
        op.execute("ALTER TABLE fresh_samples ALTER rows SET COMPRESSION lz4")
