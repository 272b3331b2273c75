// A plain click on one of our links goes to ui/widgets/links.py, and reloads nothing.
export default function ({ setTriggerValue }) {
  const follow = (event) => {
    const link = event.target.closest("a.sg-link")
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
    event.preventDefault()
    setTriggerValue("link", link.getAttribute("href"))
  }
  let shown  // A waterfall that is drawn anew would start at its top.
  const reveal = () => {
    const row = document.querySelector(".sg-fall [aria-current]")
    if (!row || row === shown) return
    shown = row
    row.parentNode.scrollTop = row.offsetTop - row.parentNode.clientHeight / 2
  }
  const changes = new MutationObserver(reveal)
  changes.observe(document.body, { childList: true, subtree: true })
  reveal()
  document.onclick = follow
  return () => {
    changes.disconnect()
    if (document.onclick === follow) document.onclick = null
  }
}
