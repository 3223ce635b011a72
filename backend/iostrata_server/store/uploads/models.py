from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from iostrata_server.database import Base, Json, now
from iostrata_server.store.runs import run_key


class Upload(Base):
    """A text, byte for byte as it was given. Of a binary `sa` file it is what sadf printed."""

    __tablename__ = "uploads"

    # Of the text with plain line ends, so that a paste and a file of the same are one.
    digest: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes] = mapped_column(deferred=True)
    contents: Mapped[Json] = mapped_column(deferred=True)
    # Under which the contents were read.
    analysis_version: Mapped[int | None]
    uploaded_at: Mapped[datetime] = mapped_column(default=now)


class ImportedFile(Base):
    __tablename__ = "imported_files"

    run_id: Mapped[int] = mapped_column(run_key(), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(ForeignKey("uploads.digest"), index=True)

    upload: Mapped[Upload] = relationship()
