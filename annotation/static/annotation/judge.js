// Keys, drafts, and sending without a reload. The pages work without any of it.
"use strict";

const page = document.getElementById("page");
const SEND_TIMEOUT_MS = 20000;
const SCROLL_PIXELS = 40;
const DRAFT_FIELDS = ["verdict", "category", "custom_category", "reason", "comment"];
const answerForm = () => document.getElementById("answer");
const draftName = (form) => `${form.getAttribute("action")}#${form.elements.revision.value}`;

// Storage can be switched off, and then a draft simply is not kept.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function keepDraft(form) {
  const values = DRAFT_FIELDS.map((name) => form.elements[name].value);
  withStorage((storage) => storage.setItem(draftName(form), JSON.stringify(values)));
}

function restoreDraft(form) {
  const values = form && withStorage((storage) => JSON.parse(storage.getItem(draftName(form))));
  values?.forEach((value, place) => (form.elements[DRAFT_FIELDS[place]].value = value));
}

function showProblem(form, text) {
  form.querySelector("#problem").textContent = `${text} Your answer is still here.`;
  form.querySelector("button span").textContent = "Try again";
}

async function send(form) {
  const body = new URLSearchParams(new FormData(form));
  // Opening the link again in another tab may have replaced the cookie since this page was drawn.
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/);
  if (token) body.set("csrfmiddlewaretoken", token[1]);
  const signal = AbortSignal.timeout(SEND_TIMEOUT_MS);
  const response = await fetch(form.action, { method: "POST", body, signal, headers: { "X-Fragment": "1" } });
  if (!response.headers.has("X-Fragment")) {
    const failure = await response.json().catch(() => ({ detail: "The site did not answer properly." }));
    return showProblem(form, failure.detail);
  }
  const html = await response.text();
  if (response.ok) withStorage((storage) => storage.removeItem(draftName(form)));
  page.innerHTML = html;
  if (response.ok) {
    history.replaceState(null, "", response.headers.get("X-Fragment"));
    scrollTo(0, 0);
  }
  page.querySelector("h1").focus({ preventScroll: true });
  if (!response.ok) page.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form !== answerForm()) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  try {
    await send(form);
  } catch {
    showProblem(form, "The connection failed.");
  } finally {
    form.removeAttribute("aria-busy");
  }
});

document.addEventListener("input", (event) => {
  if (event.target.form && event.target.form === answerForm()) keepDraft(event.target.form);
});

// Arrows change the choice of a focused radio button. Someone who chose it by its key or by a click means to scroll.
let arrowsScroll = false;
document.addEventListener("pointerdown", () => (arrowsScroll = true));
document.addEventListener("keydown", (event) => {
  if (event.key === "Tab") arrowsScroll = false;
  if (!arrowsScroll || event.altKey || event.target.type !== "radio" || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  scrollBy(0, { ArrowUp: -SCROLL_PIXELS, ArrowDown: SCROLL_PIXELS }[event.key] ?? 0);
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "Enter")) return;
  const form = answerForm();
  const typing = event.target.matches("textarea, .own");
  if (event.key === "Escape" && typing) return event.target.blur();
  if (event.key === "Enter" && (event.shiftKey || event.target.matches("a, button"))) return;
  if (event.key === "Enter" && form) {
    event.preventDefault();
    // Enter after an own category moves on to the reason, if one is still to be chosen.
    const needsReason = form.elements.verdict.value === "partial" && !form.elements.reason.value;
    if (typing && needsReason) form.elements.reason[0].focus();
    else if (!event.repeat) form.requestSubmit();
    return;
  }
  if (typing || event.repeat) return;
  // On a layout without Latin letters or plain digits, the key's place stands in for it.
  const key = /^([a-z0-9]|Enter)$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const target = [...page.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key.toLowerCase());
  if (!target?.offsetParent) return;
  event.preventDefault();
  target.click();
  target.focus();
  arrowsScroll = true;
  if (target.name === "category" && target.value === "custom") form.elements.custom_category.focus();
  if (target.name === "reason" && target.value === "other") form.elements.comment.focus();
});

restoreDraft(answerForm());
