// What our own HTML needs of the browser. Its buttons go to ui/widgets/links.py.
const BOX = '[data-testid="stChatInputTextArea"]'
const CHAT = '[class*="st-key-scroll-chat-"]'
const FIELDS = `[class*="st-key-approval-"] :is(input, textarea), ${BOX}`

// Streamlit goes to another page in several moves, the query and then the path, and Back would stop
// between them. So one click or key makes one entry in the history.
let acted = false
for (const kind of ["pointerdown", "keydown", "click"]) addEventListener(kind, () => (acted = true), true)
history.pushState = (...entry) => {
  History.prototype[acted ? "pushState" : "replaceState"].apply(history, entry)
  acted = false
}

// By a double click's second click, the next card's Approve may be under the pointer.
const ONCE = '.st-key-chat button, [class*="st-key-approval-"] button, [role="dialog"] [data-testid="stFormSubmitButton"]'
const once = (event) => event.detail > 1 && event.target.closest(ONCE) && (event.stopPropagation(), event.preventDefault())
addEventListener("click", once, true)

// A pane keeps to its end until it is scrolled up. Streamlit's autoscroll gives up by itself when
// the content shrinks and grows again, as a trace does when an old step leaves its top.
const FOLLOWED = `${CHAT}, [class*="st-key-scroll-trace-followed-"]`
const follow = (pane) => {
  const isAtEnd = () => pane.scrollHeight - pane.scrollTop - pane.clientHeight < 2
  let away, top
  const keepUp = () => {
    if (away) return
    if (!isAtEnd()) pane.scrollTop = pane.scrollHeight
    top = pane.scrollTop
  }
  const sizes = new ResizeObserver(keepUp)
  const watch = () => (keepUp(), [pane, ...pane.children].forEach((part) => sizes.observe(part)))
  new MutationObserver(watch).observe(pane, { childList: true, subtree: true })
  pane.addEventListener("scroll", () => {
    away = !isAtEnd() && (away || pane.scrollTop < top)
    keepUp()
  })
  pane.showEnd = () => ((away = false), keepUp())
  watch()
}

let box // It outlives its page, and with it what was typed.

export default function ({ setTriggerValue }) {
  const find = (selector) => document.querySelector(selector)
  const onPhone = () => matchMedia("(max-width: 640px)").matches

  const copy = async (button) => {
    const { text } = button.dataset
    await navigator.clipboard.writeText(text ? decodeURIComponent(text) : button.previousElementSibling.textContent)
    button.classList.add("sg-copied")
    setTimeout(() => button.classList.remove("sg-copied"), 1500)
  }

  const clicked = (event) => {
    const on = (selector) => event.target.closest(selector)
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
    if (on('[data-testid="stChatInputSubmitButton"]')) showEnd()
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
    const opened = chat !== (chat = find(CHAT)?.className.match(/st-key-\S+/)[0])
    const lost = focused && !focused.isConnected && document.activeElement === document.body
    if (!(opened || lost) || !matchMedia("(pointer: fine)").matches || find('[role="dialog"]')) return
    const link = !opened && focused.matches("a") && `a[href="${CSS.escape(focused.getAttribute("href"))}"]`
    const next = (link && find(link)) || find(FIELDS)
    if (next) next.focus({ preventScroll: true })
    else if (opened) chat = undefined // The box is not there yet.
  }

  const keepDraft = () => {
    const [old, now] = [box, find(BOX)]
    if (!now || now === old) return
    box = now
    if (!old?.value || now.value) return
    Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(now, old.value)
    now.dispatchEvent(new Event("input", { bubbles: true })) // React then takes it as typed.
  }

  // A message that is sent shows itself, however far up the chat was scrolled.
  const showEnd = () => find(CHAT)?.showEnd()
  const pressed = (event) => event.target === box && event.key === "Enter" && !event.shiftKey && showEnd()

  const followPanes = () => document.querySelectorAll(FOLLOWED).forEach((pane) => pane.showEnd || follow(pane))

  const changed = () => [followPanes, setFormulas, revealStep, keepFocus, keepDraft].forEach((mend) => mend())
  const changes = new MutationObserver(changed)
  changes.observe(document.body, { childList: true, subtree: true })
  changed()
  const listening = new AbortController()
  for (const [kind, listener] of Object.entries({ click: clicked, keydown: pressed, focusin: noteFocus }))
    document.addEventListener(kind, listener, { signal: listening.signal })
  return () => {
    changes.disconnect()
    listening.abort()
  }
}
