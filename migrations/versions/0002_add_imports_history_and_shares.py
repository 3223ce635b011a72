"""Add imports, the history's columns and share links"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _extend_runs()
    op.create_table(
        "uploads",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("contents", postgresql.JSONB(), nullable=False),
        sa.Column("uploaded_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "imported_files",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), sa.ForeignKey("uploads.digest"), nullable=False, index=True),
    )
    op.create_table(
        "shares",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("token", sa.Text(), nullable=False, unique=True),
        sa.Column("run_ids", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("report", postgresql.JSON(), nullable=False),
        sa.Column("identifiers", postgresql.JSONB(), nullable=False),
        sa.Column("hide_hosts", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("revoked_at", sa.DateTime(timezone=True)),
    )
    op.create_index("shares_run_ids_idx", "shares", ["run_ids"], postgresql_using="gin")


def _extend_runs() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    for name in ("definition", "plan"):
        op.alter_column("runs", name, nullable=True)
    op.add_column("runs", sa.Column("arrangement", postgresql.JSONB()))
    op.add_column("runs", sa.Column("series", sa.Text()))
    for name, kind, default in (
        ("imported", sa.Boolean(), "false"),
        ("baseline", sa.Boolean(), "false"),
        ("archived", sa.Boolean(), "false"),
        ("facets", postgresql.ARRAY(sa.Text()), "{}"),
        ("searched", sa.Text(), ""),
        ("note", sa.Text(), ""),
        ("tags", postgresql.JSONB(), "[]"),
    ):
        op.add_column("runs", sa.Column(name, kind, nullable=False, server_default=default))
    # The dashboard lists a run afresh when it derives its result.
    op.execute("UPDATE runs SET result_version = NULL")
    for columns in (
        ["author"],
        ["state"],
        ["archived"],
        ["created_at", "id"],
        ["name", "id"],
        ["series", "created_at"],
    ):
        op.create_index(f"runs_{'_'.join(columns)}_idx", "runs", columns)
    op.create_index("runs_facets_idx", "runs", ["facets"], postgresql_using="gin")
    trigrams = {"searched": "gin_trgm_ops"}
    op.create_index("runs_searched_idx", "runs", ["searched"], postgresql_using="gin", postgresql_ops=trigrams)
