"""Works a page with keys alone: a control that Tab cannot reach fails the test."""

from playwright.sync_api import expect

_MOST_TABS = 300
_HAS_FOCUS = "(control) => control === document.activeElement"
_IS_BEHIND = "(control) => control.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING"


class Keyboard:
    def __init__(self, page):
        self._page, self._keys = page, page.keyboard

    def _reach(self, control, forwards="Tab", backwards="Shift+Tab"):
        expect(control).to_be_enabled()
        for _ in range(_MOST_TABS):
            if control.evaluate(_HAS_FOCUS):
                return
            self._keys.press(backwards if control.evaluate(_IS_BEHIND) else forwards)
        raise AssertionError(f"The keyboard cannot reach {control}")

    def press(self, control):
        self._reach(control)
        self._keys.press("Enter")

    def button(self, name, within=None, exact=True):
        self.press((within or self._page).get_by_role("button", name=name, exact=exact))

    def link(self, name, within=None, exact=True):
        self.press((within or self._page).get_by_role("link", name=name, exact=exact))

    def menu(self, button, item):
        self.button(button)
        expect(self._page.get_by_role("menu").and_(self._page.locator(":focus-within"))).to_be_visible()
        self._reach(self._page.get_by_role("menuitem", name=item).first, "ArrowDown", "ArrowUp")
        self._keys.press("Enter")

    def toggle(self, box):
        self._reach(box)
        self._keys.press("Space")

    def type(self, field, text):
        self._reach(field)
        self._keys.press("Control+A")
        self._keys.insert_text(text)

    def choose(self, select, value):
        expect(select.locator(f'option[value="{value}"]')).to_be_attached()
        self._reach(select)
        self._keys.press("Home")
        for _ in range(select.locator("option").count()):
            if select.input_value() != value:
                self._keys.press("ArrowDown")
        expect(select).to_have_value(value)

    def paste(self, field, text):
        self._page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self._page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
        self._reach(field)
        self._keys.press("Control+V")
