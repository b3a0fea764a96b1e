// On a narrow screen the menu and the panel are popovers. The press that closes one does nothing else.

export function enableDrawers() {
  let isClosing = false;
  /** @param {Event} event */
  const noteStart = ({ target }) => {
    const drawer = document.querySelector(":popover-open");
    isClosing = drawer !== null && target instanceof Node && !drawer.contains(target);
  };
  // The styles shield the page until the finger lifts. A browser may look for what was tapped only after that.
  /** @param {Event} event */
  const swallow = (event) => {
    if (!isClosing) return;
    event.preventDefault();
    event.stopPropagation();
    isClosing = event.type !== "click";
  };
  addEventListener("pointerdown", noteStart, true);
  for (const type of ["mousedown", "click"]) addEventListener(type, swallow, true);
  for (const type of ["pointercancel", "keydown"]) addEventListener(type, () => (isClosing = false), true);
}
