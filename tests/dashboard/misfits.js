// What is cut, collides or has vanished, on the page and in the plots as they are painted.
() => {
  const faults = [], all = root => [...root.querySelectorAll("*")]
    .flatMap(el => [el, ...el.shadowRoot ? all(el.shadowRoot) : []])
  const shown = all(document).filter(el => el.checkVisibility({visibilityProperty: true}))
  const box = el => el.getBoundingClientRect()
  for (const menu of shown.filter(el => el.matches("select"))) {
    const pen = document.createElement("canvas").getContext("2d"), style = getComputedStyle(menu)
    pen.font = `${style.fontSize} ${style.fontFamily}`
    const room = menu.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight)
    if (pen.measureText(menu.selectedOptions[0].text).width > room + 1)
      faults.push(`the menu ${menu.value} is cut`)
  }
  const parts = shown.filter(el => el.matches("select, button, h2 span, .key") && box(el).top < 600)
  for (const [place, one] of parts.entries()) {
    const a = box(one), card = one.matches(".key") ? box(one.parentElement).right : innerWidth
    if (a.right > card + 1) faults.push(`${one.textContent} is cut`)
    for (const b of parts.slice(0, place).map(box))
      if (a.left + 2 < b.right && b.left + 2 < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
        faults.push(`${one.textContent} lies over something`)
  }
  const axes = [...Bokeh.index.all_views()].filter(v => v.compute_labels && v.model.visible
    && v.plot_view.el.checkVisibility() && v.plot_view.frame.bbox.width > 0)
  for (const axis of axes) {
    let labels = []
    const {_draw_oriented_labels: draw} = axis, pen = document.createElement("canvas").getContext("2d")
    axis._draw_oriented_labels = (_, own, ...rest) => {
      for (const label of own.items) label.paint = () => labels.push(label)
      draw.call(axis, pen, own, ...rest)
    }
    axis._draw_major_labels(pen, axis.extents, axis.tick_coords)
    delete axis._draw_oriented_labels
    const texts = labels.map(label => label.text ?? label.expo.text), name = axis.plot_view.model.name
    const given = axis.tick_coords.major[0].length
    if (labels.length < Math.max(given, axis.model.ticker.ticks ? 1 : 2) || /NaN/.test(texts))
      faults.push(`${name} shows only ${texts}`)
    const [from, to] = axis.dimension == 0 ? ["left", "right"] : ["top", "bottom"]
    const boxes = labels.map(label => label.bbox()).sort((a, b) => a[from] - b[from])
    if (boxes.slice(1).some((next, place) => next[from] < boxes[place][to]))
      faults.push(`the ticks ${texts} of ${name} collide`)
  }
  return axes.length ? faults : ["no plot yet"]
}
