"""A listed LUN or namespace on a SAN."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from iostrata_spec.actions import command
from iostrata_spec.layers.portals import IscsiPortal, NvmePortal, Portal
from iostrata_worker import blockdev, unused
from iostrata_worker.commands import settle
from iostrata_worker.errors import StepError
from iostrata_worker.layers.base import Driver
from iostrata_worker.layers.iscsi import IscsiInitiatorDriver, describe_session
from iostrata_worker.layers.network import describe_link, interfaces_towards
from iostrata_worker.layers.nvme import NvmeInitiatorDriver, describe_controller, namespaces_of
from iostrata_worker.layers.sources import require_listed
from iostrata_worker.portals.entries import PortalEntry
from iostrata_worker.portals.logins import IscsiPortalLogin, Login, NvmePortalLogin

P = TypeVar("P", bound=Portal)

# The block layer marks a queue as idle when its timer fires, which is at most 5 s, rounded up, after the last request.
_UNTIL_IDLE_S = 7


class PortalDriver(Driver[P]):
    tools = ("blkid", "wipefs", "blockdev")

    @cached_property
    def login(self) -> Login:
        raise NotImplementedError

    @cached_property
    def entry(self) -> PortalEntry:
        """One that the admin has taken off the list must still be logged out of."""
        url = self.naming.binding(self.layer)
        listed = (entry for entry in self.context.config.allow.portals if entry.url == url)
        return next(listed, None) or PortalEntry.at(url)

    def authorise(self) -> None:
        listed = [own.url for own in self.context.config.allow.portals if own.as_allowed().binds == self.layer.binds]
        require_listed(self.layer, self.context, listed)
        if self.context.variant.build.identities.get(self.layer.id) != self.entry.identity:
            raise StepError(f"{self.entry.url} is no longer the device that was previewed. Nothing was logged in to.")
        if self.layer.overwrite and not self.entry.may_overwrite:
            raise StepError(f"{self.entry.url} may only be read. Nothing was logged in to.")

    def locate(self) -> list[str]:
        return [f"/dev/{name}"] if (name := self.login.device()) else []

    def check_before_build(self) -> None:
        super().check_before_build()
        self.login.check()

    def build(self) -> None:
        name = self.login.open()
        if not self.layer.overwrite:
            self.runner.apply(
                command("blockdev", "--setro", f"/dev/{own}") for own in (name, *blockdev.partitions(name))
            )
        self.check_before_first_write()

    def check_before_first_write(self) -> None:
        settle(self.runner)
        if problems := list(self._problems(self.naming.path(self.layer))):
            raise StepError(f"{self.entry.url} is refused, and was not written to. {' '.join(problems)}")

    def _problems(self, path: str) -> Iterator[str]:
        name = self.devices()[None]
        if (identity := blockdev.identity(name)) != self.entry.identity:
            yield f"It is no longer the device that was allowed ({self.entry.identity}), but {identity}."
        elif blockdev.size_bytes(name) < self.entry.size_bytes:
            yield "It is smaller than when it was allowed. Allow it again."
        elif self.layer.overwrite:
            yield from unused.reasons_in_use(path, self.runner)
            yield from self.login.reservations(path)
        else:
            yield from unused.readability_problems(path)

    def interfaces(self) -> list[str]:
        return interfaces_towards(str(self.entry.address))

    def read_back(self) -> dict[str, str]:
        own = {"identity": self.entry.identity, "target": self.entry.target, "portal": self.entry.portal}
        return super().read_back() | own | describe_link(self.interfaces())

    def remove(self) -> None:
        # A SAN that cannot be reached must not keep the host from other runs. The next one here finds the signature.
        with suppress(StepError):
            self._erase_own()
        self.login.close()

    def _erase_own(self) -> None:
        """After a reset, what was built on it is still there, and the login is not."""
        if not (self.entry.may_overwrite and self.layer.overwrite and self.naming.stack.above(self.layer)):
            return
        if not self.login.shield.is_up:
            self.login.close()
            self.login.open()
        for path in self.locate():
            self.wipe_own_signatures(path)


class IscsiPortalDriver(PortalDriver[IscsiPortal]):
    @classmethod
    def lacking(cls) -> Iterator[str]:
        yield from dict.fromkeys([*super().lacking(), *IscsiInitiatorDriver.lacking()])

    @cached_property
    def login(self) -> IscsiPortalLogin:
        return IscsiPortalLogin(self.naming.name(self.layer), self.entry, self.runner, self.layer)

    def read_back(self) -> dict[str, str]:
        return super().read_back() | describe_session(self.login.sessions()[0])


class NvmePortalDriver(PortalDriver[NvmePortal]):
    @classmethod
    def lacking(cls) -> Iterator[str]:
        yield from dict.fromkeys([*super().lacking(), *NvmeInitiatorDriver.lacking()])

    @cached_property
    def login(self) -> NvmePortalLogin:
        return NvmePortalLogin(self.naming.name(self.layer), self.entry, self.runner, self.layer)

    def build(self) -> None:
        super().build()
        # The kernel has just read each namespace, and divides the controller's queue among those that are not idle.
        if len(namespaces_of(self.entry.target)) > 1:
            time.sleep(_UNTIL_IDLE_S)

    def read_back(self) -> dict[str, str]:
        return super().read_back() | describe_controller(self.login.controllers()[0])
