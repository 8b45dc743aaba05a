// A file that misses the drop zone would be opened by the browser, in place of the page.
addEventListener("dragover", event => {
  if (event.defaultPrevented || !event.dataTransfer.types.includes("Files")) return
  event.preventDefault()
  event.dataTransfer.dropEffect = "none"
})
