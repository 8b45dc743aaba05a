// Whenever anything is shown or hidden, Bokeh rewrites the style sheets of every component, and the
// browser restyles the whole page. Here it does so once a frame, and only where the text differs.
{
  const {InlineStyleSheet} = Bokeh.require("core/dom")
  const {LayoutDOMView} = Bokeh.require("models/layouts/layout_dom")
  const {PlotView} = Bokeh.require("models/plots/plot_canvas")
  const sheet = InlineStyleSheet.prototype, view = LayoutDOMView.prototype
  const {invalidate_layout, update_layout} = view
  const stale = new Set()
  let held = null

  Object.defineProperty(sheet, "css", {get() { return held?.get(this) ?? this.el.textContent }})
  sheet._update = function (css) {
    if (held) held.set(this, css)
    else if (css !== this.el.textContent) this.el.textContent = css
  }

  view.update_layout = function () {
    if (held || this instanceof PlotView) return update_layout.call(this)
    const texts = held = new Map()
    try {
      update_layout.call(this)
    } finally {
      held = null
      texts.forEach((css, each) => each._update(css))
    }
  }

  view.invalidate_layout = function () {
    // The page's first layout cannot wait, nor can a plot that is being repainted.
    const plot = this instanceof PlotView
    if (!this.is_layout_root || plot == this._layout_computed) return invalidate_layout.call(this)
    if (stale.size == 0) requestAnimationFrame(catchUp)
    stale.add(this)
  }

  function catchUp() {
    const boxesFirst = [...stale].sort((a, b) => (a instanceof PlotView) - (b instanceof PlotView))
    stale.clear()
    for (const each of boxesFirst) if (each.el.isConnected) invalidate_layout.call(each)
  }
}
