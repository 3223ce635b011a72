"""Someone at the browser and the terminal, whose host is the lab's guest or its recording."""

import json

from playwright.sync_api import expect

from backend.tests.scripted import ScriptedHost
from e2e.pages import run_id
from e2e.replayed_tests.taped import AbsentGuest


class Engineer:
    """In a replay, what the page launches must be just what was recorded. The recording then takes its place."""

    def __init__(self, lab, page):
        self.lab, self.page, self.dashboard = lab, page, lab.dashboard
        self._is_replay, self._stand_in = isinstance(lab.guest, AbsentGuest), None

    def looks_at_the_host(self):
        inventory = json.loads(self.lab.tape.text(lambda: json.dumps(self.lab.guest.refreshed_inventory())))
        if self._is_replay:
            self._stand_in = self._stand_in or ScriptedHost(self.dashboard, "lab")
            self._stand_in.report(**inventory)

    def leaves(self):
        self.page.goto("about:blank")
        if self._stand_in:
            self.dashboard.call("DELETE", f"/hosts/{self.dashboard.host('lab')['id']}")

    def sets_up(self, template):
        self.looks_at_the_host()
        self.page.goto("/")
        self.page.get_by_role("link", name="New run").first.click()
        self.page.get_by_role("link", name=f"Set up {template}").click()

    def presses(self, button):
        """The outcome of the run that the button starts, whose page is then open."""
        page, before = self.page, self.page.url
        if self._stand_in:
            self._stand_in.post("/heartbeat", {})
        page.get_by_role("button", name=button, exact=True).first.click()
        expect(page).not_to_have_url(before)
        number = run_id(page)
        # Live charts would take CPU from the emulator.
        page.goto("about:blank")
        if self._is_replay:
            asked = self.dashboard.get(f"/runs/{number}")
            self.dashboard.call("POST", f"/runs/{number}/cancel")
        outcome = self.lab.recorded(lambda: number)
        assert outcome.run["state"] == "succeeded", outcome.failure
        if self._is_replay:
            assert _order_of(asked) == _order_of(outcome.run)
        page.goto(f"/runs/{outcome.run['id']}")
        return outcome

    def destroys_and_launches(self):
        self.page.get_by_label("Destroy what is on them").check()
        return self.presses("Launch")

    def types(self, *arguments):
        """What the command prints, as one line."""
        done = self.dashboard.command(*map(str, arguments))
        return " ".join(f"{done.stderr} {done.stdout}".split())

    def plans_the_same_in_the_terminal(self, outcome, *arguments):
        bindings = (f"--bind={layer}={value}" for layer, value in outcome.run["definition"]["bindings"].items())
        done = self.dashboard.command("run", *arguments, *bindings, "--host=lab", "--dry-run", "--json")
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["definition"] == outcome.run["definition"]


def _order_of(run):
    return run["definition"] or {key: run["watch"][key] for key in ("path", "seconds", "probe", "tail")}
