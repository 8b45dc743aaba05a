// FilePond, the drop zone, asks for every frame for as long as the page is open, which keeps the
// browser busy beside the fit. It has no setting for that, so its requests get a slow timer instead.
// It sends no file until its animations have come to rest, so during a drop its clock is hurried.
{
  const IDLE_MS = 50, FRAME_MS = 17, HURRY_MS = 1500
  const request = window.requestAnimationFrame
  let painter, timer, hurryUntil = 0, gained = 0
  window.requestAnimationFrame = callback => {
    if (!painter && String(callback).includes(".readers.forEach")) painter = callback
    if (callback !== painter) return request(callback)
    const hurried = performance.now() < hurryUntil
    gained += hurried ? FRAME_MS : 0
    clearTimeout(timer)
    timer = setTimeout(() => painter(performance.now() + gained), hurried ? 0 : IDLE_MS)
  }
  for (const name of ["drop", "FilePond:initfile", "FilePond:addfile", "FilePond:processfile"])
    addEventListener(name, () => { hurryUntil = performance.now() + HURRY_MS }, true)
}

// By default it sends two files every 0.75 s, and Panel has no settings for that.
addEventListener("FilePond:init", ({detail: {pond}}) => pond.setOptions({
  maxParallelUploads: 1000, itemInsertInterval: 0, allowMinimumUploadDuration: false,
  labelFileProcessingAborted: "sent",
}))

const filesOnTheirWay = pond => {
  const {PROCESSING_COMPLETE, PROCESSING_ERROR, LOAD_ERROR} = FilePond.FileStatus
  const ended = [PROCESSING_COMPLETE, PROCESSING_ERROR, LOAD_ERROR]
  return pond.getFiles().some(file => !ended.includes(file.status))
}

// The server holds up a fit while files arrive, but knows of them only from their first chunk.
// Until then a click waits here, or Fit would take the tables that are about to be replaced.
{
  const LOOK_MS = 50, MOST_LOOKS = 100, ponds = []
  addEventListener("FilePond:init", ({detail: {pond}}) => ponds.push(pond))
  addEventListener("click", event => {
    const button = event.composedPath().find(node => node.matches?.(".bk-btn"))
    if (!event.isTrusted || !button || !ponds.some(filesOnTheirWay)) return
    event.stopImmediatePropagation()
    const retry = looks => looks && ponds.some(filesOnTheirWay)
      ? setTimeout(retry, LOOK_MS, looks - 1) : button.click()
    retry(MOST_LOOKS)
  }, true)
}

// A file that misses the zone would be opened by the browser, in place of the page.
addEventListener("dragover", event => {
  if (event.defaultPrevented || !event.dataTransfer.types.includes("Files")) return
  event.preventDefault()
  event.dataTransfer.dropEffect = "none"
})

// Once every file of a drop has been sent, the zone is cleared. The server hears of that, and so
// knows that the drop is whole. A file that the zone refused stays, with its reason.
for (const name of ["FilePond:processfile", "FilePond:addfile"]) {
  addEventListener(name, ({detail: {pond}}) => {
    if (filesOnTheirWay(pond)) return
    const sent = file => file.status == FilePond.FileStatus.PROCESSING_COMPLETE
    for (const file of pond.getFiles().filter(sent)) pond.removeFile(file.id, {revert: true})
  })
}
