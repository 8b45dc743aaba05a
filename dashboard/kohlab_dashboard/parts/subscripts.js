// A canvas knows no subscripts, and Bokeh's only way to them is 2 MB of MathJax. `plot.py` writes
// each as an invisible separator and _{letters}, and here those letters are drawn small and low.
{
  const SUBSCRIPT = /\u2063_\{([^}]*)\}/
  const canvas = CanvasRenderingContext2D.prototype
  const {fillText, measureText} = canvas

  // Calls `draw` with each piece, its offset and its drop, and returns the whole width.
  function typeset(context, text, draw) {
    const {font} = context, size = Number(font.match(/([\d.]+)px/)[1])
    let width = 0
    text.split(SUBSCRIPT).forEach((piece, place) => {
      const low = place % 2
      context.font = low ? font.replace(/[\d.]+px/, `${0.75 * size}px`) : font
      draw?.(piece, width, low * 0.22 * size)
      width += measureText.call(context, piece).width
    })
    return width
  }

  canvas.measureText = function (text) {
    return SUBSCRIPT.test(text) ? {width: typeset(this, text)} : measureText.call(this, text)
  }
  canvas.fillText = function (text, x, y, ...rest) {
    if (!SUBSCRIPT.test(text)) return fillText.call(this, text, x, y, ...rest)
    typeset(this, text, (piece, offset, drop) => fillText.call(this, piece, x + offset, y + drop))
  }
}
