// The drop zone. It sends "begin", the chunks of each file, and "end". The server answers every
// chunk with whether it wants more of that file, so only one is ever in memory.
const CHUNK_BYTES = 4_000_000
const CLUTTER = /^(\.ds_store|thumbs\.db|desktop\.ini)$/i

const element = (tag, properties) => Object.assign(document.createElement(tag), properties)

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((...settle) => entry.file(...settle))]
  const reader = entry.createReader(), files = []
  while (true) {  // a folder is listed in batches
    const batch = await new Promise((...settle) => reader.readEntries(...settle))
    if (!batch.length) return files
    for (const inner of batch) files.push(...await filesIn(inner))
  }
}

function filesOf(item) {
  const entry = item.webkitGetAsEntry()
  if (!entry?.isDirectory) return [item.getAsFile()]
  return filesIn(entry).catch(() => [{name: entry.name, size: 1}])  // fails as an unreadable file
}

export function render({model}) {
  const input = element("input", {type: "file", multiple: true})
  const invitation = element("span", {innerHTML: "Drop your files here, or <u>browse</u>"})
  const status = element("span", {role: "status"})
  const zone = element("label", {className: "zone"})
  zone.append(input, invitation, status)

  let answered
  model.on("msg:custom", wanted => answered?.(wanted))
  const ask = chunk => new Promise(resolve => { answered = resolve; model.send_msg(chunk) })

  async function send(file) {
    const {name, size} = file
    for (let offset = 0, wanted = true; wanted; offset += CHUNK_BYTES) {
      status.textContent = `Sending ${name}${offset ? `, ${Math.floor(100 * offset / size)}%` : ""}`
      let data = null
      try {
        data = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer()
      } catch {}  // the server reports a file that ends early
      wanted = await ask({name, size, offset, data: data ?? new ArrayBuffer(0)}) && data
    }
  }

  // Lists of files, or promises of them. What is dropped during a drop joins it.
  const waiting = []
  async function take(lists) {
    const underWay = waiting.length > 0
    waiting.push(...lists)
    if (underWay) return
    model.send_msg("begin")  // at once, so that the server hears of it before any click on Fit
    for (; waiting.length; waiting.shift())
      for (const file of await waiting[0]) if (!CLUTTER.test(file.name)) await send(file)
    model.send_msg("end")
    status.textContent = ""
  }

  input.onchange = () => {
    if (input.files.length) take([[...input.files]])
    input.value = ""  // or choosing the same file again would be no change
  }
  zone.ondragover = event => {
    if (!event.dataTransfer.types.includes("Files")) return
    event.preventDefault()
    zone.classList.add("over")
  }
  zone.ondragleave = () => zone.classList.remove("over")
  zone.ondrop = event => {
    event.preventDefault()
    zone.classList.remove("over")
    take([...event.dataTransfer.items].filter(item => item.kind == "file").map(filesOf))
  }
  return zone
}
