// Bokeh asks for a number of ticks, whatever the room and the size of the type, so they collide or
// dwindle to one. Here an axis takes the finest round values whose labels fit, and at least two.
{
  const {AxisView} = Bokeh.require("models/axes/axis")
  const {BasicTickFormatter} = Bokeh.require("models/formatters/basic_tick_formatter")
  const {LogTickFormatter} = Bokeh.require("models/formatters/log_tick_formatter")
  const MOST = 9
  const GAP = {across: 1.1, up: 1.0} // between two labels, in heights of a label

  function multiples(low, high, step) {
    const first = Math.ceil(low / step - 1e-9), count = Math.floor(high / step + 1e-9) - first + 1
    return Array.from({length: count}, (_, i) => Number(((first + i) * step).toPrecision(15)))
  }

  function linear(low, high) {
    const unit = 10 ** Math.floor(Math.log10((high - low) / MOST))
    return [1, 2, 5, 10, 20, 50].map(factor => multiples(low, high, factor * unit))
  }

  function logarithmic(low, high) {
    const [first, last] = [low, high].map(Math.log10)
    if (last - first < 1) return linear(low, high)
    const decades = [1, 2, 3, 5, 10, 20, 50, 100]
      .map(step => multiples(first, last, step).map(power => Number(`1e${power}`)))
    const between = multiples(first - 1, last, 1)
      .flatMap(power => [1, 2, 5].map(digit => Number(`${digit}e${power}`)))
      .filter(value => low <= value && value <= high)
    return decades[0].length > 2 ? decades : [between, ...decades]
  }

  function choose(view, low, high, length) {
    const log = view.model.type == "LogAxis", place = log ? Math.log : value => value
    const pixels = length / (place(high) - place(low))
    function fits(ticks) {
      const labels = view.compute_labels(ticks)
      labels.visuals = view.visuals.major_label_text.values()
      const {width, height} = labels.max_size()
      const room = view.dimension == 0 ? width + GAP.across * height : (1 + GAP.up) * height
      return ticks.slice(1).every((tick, i) => (place(tick) - place(ticks[i])) * pixels >= room)
    }
    const sets = (log ? logarithmic : linear)(low, high).filter(ticks => ticks.length > 1)
    const pairs = sets.map(ticks => [ticks[0], ticks.at(-1)]).reverse()
    return [...sets.filter(ticks => ticks.length <= MOST), ...pairs].find(fits) ?? pairs.at(-1)
  }

  // On the ticker, which the grid lines share.
  const {initialize} = AxisView.prototype
  AxisView.prototype.initialize = function () {
    initialize.call(this)
    const {ticker} = this.model, {get_ticks} = Object.getPrototypeOf(ticker)
    if (!["BasicTicker", "LogTicker"].includes(ticker.type)) return
    let known, major
    ticker.get_ticks = (low, high, ...rest) => {
      const {width, height} = this.plot_view.frame.bbox
      const length = this.dimension == 0 ? width : height
      const key = [low, high, length, this.visuals.major_label_text.values().font_size].join()
      const usable = length > 0 && high - low > 1e-13 * Math.abs(high) && isFinite(high - low)
        && (low > 0 || ticker.type == "BasicTicker")
      if (key != known) [known, major] = [key, usable && choose(this, low, high, length)]
      return major ? {major, minor: []} : get_ticks.call(ticker, low, high, ...rest)
    }
  }

  // 2e−5 for 2.000e−5, and no power of ten for a value that is none.
  const {doFormat} = BasicTickFormatter.prototype, {_exponents} = LogTickFormatter.prototype
  BasicTickFormatter.prototype.doFormat = function (...given) {
    return doFormat.apply(this, given)
      .map(text => text.replace(/\.0*e|(\.\d*[1-9])0*e/, "$1e").replace("e+", "e").replace(/^0e0$/, "0"))
  }
  LogTickFormatter.prototype._exponents = function (ticks, base) {
    const whole = ticks.every(tick => Math.abs(Math.log10(tick) - Math.round(Math.log10(tick))) < 1e-9)
    return whole ? _exponents.call(this, ticks, base) : null
  }
}
