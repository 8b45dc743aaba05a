// A click on an entry of a legend fades the layers that `legend.py` named after it.
document.addEventListener("click", event => {
  const entry = event.composedPath().find(element => element.dataset?.layer)
  if (!entry) return
  const faded = entry.classList.toggle("faded")
  for (const model of Bokeh.documents[0].all_models)
    if (model.name == entry.dataset.layer) model.setv({muted: faded}, {sync: false})
})
