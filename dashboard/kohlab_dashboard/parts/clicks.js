// A click does one thing, and always does it.
{
  const isControl = (event, kinds) => event.composedPath().some(node => node.matches?.(kinds))

  // What lies under the pointer may change between the halves of a double-click: Fit becomes Stop,
  // and the next run's Delete moves up. So a small shield takes the second half.
  const DOUBLE_CLICK_MS = 500, SHIELD_PX = 16
  addEventListener("click", event => {
    if (event.detail == 0 || !isControl(event, "button")) return  // 0 is the keyboard
    if (event.detail > 1) return event.stopImmediatePropagation()  // a system set to be slower
    const shield = document.createElement("div")
    shield.style = `position: fixed; z-index: 9998; cursor: pointer; translate: -50% -50%;
      left: ${event.clientX}px; top: ${event.clientY}px; width: ${SHIELD_PX}px; aspect-ratio: 1`
    shield.onmousedown = press => press.preventDefault()
    document.body.append(shield)
    setTimeout(() => shield.remove(), DOUBLE_CLICK_MS)
  }, true)
  addEventListener("keydown", event => {
    if (event.repeat && event.key == "Enter" && isControl(event, "button")) event.preventDefault()
  }, true)

  // Pressing a control sends what was typed before it, and the answer may move or replace that
  // control before it is released, which loses the click. So answers wait until then.
  const LONGEST_PRESS_MS = 2000
  const session = Bokeh.require("client/session").ClientSession.prototype, {handle} = session
  let held = null, timer
  const release = () => {
    const messages = held ?? []
    held = null
    for (const [own, message] of messages) handle.call(own, message)
  }
  const releaseIn = ms => { clearTimeout(timer); timer = setTimeout(release, ms) }
  session.handle = function (message) {
    if (held) held.push([this, message])
    else handle.call(this, message)
  }
  addEventListener("pointerdown", event => {
    if (!isControl(event, "button, label, input, a")) return
    held ??= []
    releaseIn(LONGEST_PRESS_MS)
  }, true)
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => releaseIn(0), true)
}
