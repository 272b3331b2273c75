// What our own HTML needs of the browser. Its buttons go to ui/widgets/links.py.
const FIELDS = '[class*="st-key-approval-"] :is(input, textarea), [data-testid="stChatInputTextArea"]'

// Streamlit goes to another page in several moves, the query and then the path, and Back would stop
// between them. So one click or key makes one entry in the history.
let acted = false
for (const kind of ["pointerdown", "keydown", "click"]) addEventListener(kind, () => (acted = true), true)
history.pushState = (...entry) => {
  History.prototype[acted ? "pushState" : "replaceState"].apply(history, entry)
  acted = false
}

export default function ({ setTriggerValue }) {
  const find = (selector) => document.querySelector(selector)
  const onPhone = () => matchMedia("(max-width: 640px)").matches

  const copy = async (button) => {
    await navigator.clipboard.writeText(button.dataset.text ?? button.previousElementSibling.textContent)
    button.classList.add("sg-copied")
    setTimeout(() => button.classList.remove("sg-copied"), 1500)
  }

  const clicked = (event) => {
    const on = (selector) => event.target.closest(selector)
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
    if (on(".sg-copy")) copy(on(".sg-copy"))
    if (on("[data-action]")) setTriggerValue("action", on("[data-action]").dataset.action)
    if (on("a.sg-link")) {
      event.preventDefault()
      history.pushState({}, "", on("a.sg-link").href.replace(/\?$/, ""))
      dispatchEvent(new PopStateEvent("popstate")) // Streamlit follows this as it does Back.
    }
    // On a phone the sidebar covers the chat, and the trace and the open step are far below.
    if (!onPhone()) return
    if (on(".sg-chats a, .st-key-new")) find('[data-testid="stSidebarCollapseButton"] button')?.click()
    if (on(".sg-footer a, .sg-fall a")) find(".st-key-trace-head, .st-key-step")?.scrollIntoView({ behavior: "smooth" })
  }

  const setFormulas = () => {
    for (const formula of document.querySelectorAll("[data-formula]")) {
      formula.title = formula.textContent
      formula.innerHTML = formula.dataset.formula
      delete formula.dataset.formula
    }
  }

  let row // A waterfall that is drawn anew would start at its top.
  const revealStep = () => {
    if (row === (row = find(".sg-fall [aria-current]")) || !row) return
    row.parentNode.scrollTop = row.offsetTop - row.parentNode.clientHeight / 2
  }

  // When what had the focus is drawn anew, its successor gets it. Failing that, and when another
  // chat opens, the message box does.
  let focused, chat
  const noteFocus = (event) => (focused = event.target)
  const keepFocus = () => {
    const opened = chat !== (chat = find('[class*="st-key-scroll-chat-"]')?.className.match(/st-key-\S+/)[0])
    const lost = focused && !focused.isConnected && document.activeElement === document.body
    if (!(opened || lost) || !matchMedia("(pointer: fine)").matches || find('[role="dialog"]')) return
    const link = !opened && focused.matches("a") && `a[href="${CSS.escape(focused.getAttribute("href"))}"]`
    const next = (link && find(link)) || find(FIELDS)
    if (next) next.focus({ preventScroll: true })
    else if (opened) chat = undefined // The box is not there yet.
  }

  const changed = () => [setFormulas, revealStep, keepFocus].forEach((mend) => mend())
  const changes = new MutationObserver(changed)
  changes.observe(document.body, { childList: true, subtree: true })
  changed()
  document.addEventListener("click", clicked)
  document.addEventListener("focusin", noteFocus)
  return () => {
    changes.disconnect()
    document.removeEventListener("click", clicked)
    document.removeEventListener("focusin", noteFocus)
  }
}
