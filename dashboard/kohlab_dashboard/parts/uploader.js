// FilePond, the drop zone, asks for every frame for as long as the page is open, which keeps the
// browser busy beside the fit. It has no setting for that, so its requests get a slow timer instead.
{
  const request = window.requestAnimationFrame
  let painter, timer
  window.requestAnimationFrame = callback => {
    if (!painter && String(callback).includes(".readers.forEach")) painter = callback
    if (callback !== painter) return request(callback)
    clearTimeout(timer)
    timer = setTimeout(() => painter(performance.now()), 50)
  }
}
