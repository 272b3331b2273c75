// The tab's end of ui/feed.py.
export default function ({ data: { token }, setTriggerValue }) {
  let socket, timer, slots = {}

  // Paragraphs that are complete stay as they are, so that they can be selected meanwhile.
  const patch = (element, wanted) => {
    const had = [...element.childNodes], nodes = [...wanted.childNodes]
    if (had.length === 1 && nodes.length === 1 && had[0].matches?.(".sg-prose") && nodes[0].matches?.(".sg-prose"))
      return patch(had[0], nodes[0])
    let same = 0
    while (had[same]?.isEqualNode(nodes[same] ?? null)) same++
    had.slice(same).forEach((node) => node.remove())
    element.append(...nodes.slice(same))
  }

  // A slot's text can come before Streamlit has drawn its element.
  const paint = () => {
    for (const [name, html] of Object.entries(slots)) {
      const element = document.querySelector(`[data-slot="${name}"]`)
      if (!element || element.painted === html) continue
      element.painted = html
      patch(element, Object.assign(document.createElement("template"), { innerHTML: html }).content)
    }
  }

  const connect = () => {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/live/${token}`)
    socket.onclose = () => (timer = setTimeout(connect, 1000))
    socket.onmessage = ({ data }) => {
      const news = JSON.parse(data)
      if (news.stale) return setTriggerValue("stale", true)
      slots = news.slots
      paint()
    }
  }

  const changes = new MutationObserver(paint)
  changes.observe(document.body, { childList: true, subtree: true })
  connect()
  return () => {
    changes.disconnect()
    clearTimeout(timer)
    socket.onclose = socket.onmessage = null
    socket.close()
  }
}
