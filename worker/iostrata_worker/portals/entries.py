"""A SAN's LUN or namespace, as the host's own list holds it."""

import re
import shlex
import uuid
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, IPvAnyAddress, StringConstraints

from iostrata_spec.inventory import Allowed
from iostrata_spec.layers.network import bracketed
from iostrata_spec.model import Spec
from iostrata_spec.planning.allowances import portal_arguments
from iostrata_worker.own_command import own_command

# It goes into commands, paths and a udev rule.
QualifiedName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:+@-]{0,222}$")]


class PortalEntry(Spec):
    protocol: Literal["iscsi", "nvme"]
    address: IPvAnyAddress
    port: int = Field(ge=1, le=65535)
    # Its IQN or NQN, and its LUN or namespace there.
    target: QualifiedName
    number: int = Field(ge=0, lt=2**32)
    # If empty, the host's own name.
    initiator: QualifiedName | None = None
    chap_user: QualifiedName | None = None
    chap_secret: str = Field("", repr=False, pattern=r"^[ -~]{0,255}$")
    # What `iostrata-worker allow` found there. A run refuses another device.
    identity: str = ""
    size_bytes: int = 0
    sector_bytes: int = 512
    model: str = ""
    # The identity that may be overwritten.
    overwrite: str = ""

    @classmethod
    def at(cls, url: str) -> "PortalEntry":
        parts = urlsplit(url)
        target, _, number = parts.path[1:].partition("/")
        place = {"protocol": parts.scheme, "address": parts.hostname, "port": parts.port}
        return cls.model_validate(place | {"target": target, "number": number})

    @property
    def host_id(self) -> uuid.UUID:
        """For NVMe, under the name in `initiator`."""
        name = self.initiator or ""
        return (
            uuid.UUID(name[-36:]) if re.search(r":uuid:[0-9a-f-]{36}$", name) else uuid.uuid5(uuid.NAMESPACE_URL, name)
        )

    @property
    def portal(self) -> str:
        return f"{bracketed(str(self.address))}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.protocol}://{self.portal}/{self.target}/{self.number}"

    @property
    def may_overwrite(self) -> bool:
        return bool(self.identity) and self.overwrite == self.identity

    def as_allowed(self) -> Allowed:
        """An inventory never logs in, so only a run finds out whether the LUN is there and unused."""
        login = {"--initiator": self.initiator, "--chap-user": self.chap_user}
        words = [*portal_arguments(self.url), *(f"{option}={value}" for option, value in login.items() if value)]
        allowing = f"{own_command()} allow {self.protocol}-portal {shlex.join(words)}"
        unseen = f"It has never been seen. Run on the host: {allowing}"
        return Allowed(
            binds="iscsi_lun" if self.protocol == "iscsi" else "nvme_namespace",
            value=self.url,
            description=", ".join(filter(None, (self.model, "" if self.may_overwrite else "read-only"))),
            identity=self.identity or None,
            size_bytes=self.size_bytes or None,
            sector_bytes=self.sector_bytes,
            model=self.model or None,
            is_local=False,
            may_overwrite=self.may_overwrite,
            problems=[] if self.identity and self.size_bytes else [unseen],
        )
