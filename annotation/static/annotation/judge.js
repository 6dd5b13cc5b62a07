// Keys, drafts, and sending without a reload. The pages work without any of it.
"use strict";

const page = document.getElementById("page");
const SEND_TIMEOUT_MS = 20000;
const DOUBLE_CLICK_MS = 600;
const PRESENCE_MS = 60000;
const DRAFT_LIFE_MS = 24 * 3600 * 1000;
const SCROLL_PIXELS = 40;
const COMPOSING_KEY_CODE = 229;

let taskShownAt = -Infinity;
// Arrows change the choice of a focused radio button. Someone who chose it by its key or by a click means to scroll.
let arrowsScroll = false;

function answerForm() {
  return document.getElementById("answer");
}

function isSending(form) {
  return form.hasAttribute("aria-busy");
}

function csrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
}

// Storage can be switched off, and then nothing is kept.
function withStorage(name, use) {
  try {
    return use(window[name]);
  } catch {
    return null;
  }
}

// Drafts. Only a task without an answer has one, so that a saved answer always shows as it is saved.

function draftName(form) {
  return `${form.getAttribute("action")}#${form.elements.annotator.value}`;
}

function noteEdit(form) {
  form.querySelector("#problem").textContent = "";
  const unsaved = document.getElementById("unsaved");
  if (unsaved) {
    unsaved.hidden = false;
    return;
  }
  const values = {};
  for (const field of form.querySelectorAll(".questions [name]")) values[field.name] = form.elements[field.name].value;
  withStorage("localStorage", (storage) => storage.setItem(draftName(form), JSON.stringify({ values, at: Date.now() })));
}

function restoreDraft() {
  const form = answerForm();
  if (!form || document.getElementById("saved")) return;
  const draft = withStorage("localStorage", (storage) => JSON.parse(storage.getItem(draftName(form))));
  for (const [name, value] of Object.entries(draft?.values ?? {})) {
    if (form.elements[name]) form.elements[name].value = value;
  }
}

function forgetOldDrafts(storage) {
  for (const [name, draft] of Object.entries(storage)) {
    if (name.includes("/tasks/") && Date.now() - JSON.parse(draft).at > DRAFT_LIFE_MS) storage.removeItem(name);
  }
}

// A change has no draft, so one that is not saved would be lost without a word.
addEventListener("beforeunload", (event) => {
  if (document.querySelector("#unsaved:not([hidden])") && answerForm().querySelector("button")) event.preventDefault();
});

// Who is answering. All tabs share one cookie, so each tab remembers whose it was.

function checkWhoIsAnswering() {
  const who = page.querySelector(".who");
  if (!who) return;
  const home = who.dataset.home;
  const now = { key: who.dataset.annotator, name: who.querySelector("bdi").textContent };
  const before = withStorage("sessionStorage", (storage) => JSON.parse(storage.getItem(home)));
  const remember = () => withStorage("sessionStorage", (storage) => storage.setItem(home, JSON.stringify(now)));
  const wasRedirected = performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  const cameByLink = wasRedirected && [home, `${home}instruction/`].includes(location.pathname);
  if (!before || before.key === now.key || cameByLink) return remember();

  const notice = document.getElementById("changed-hands").content.cloneNode(true);
  notice.querySelector(".before").textContent = before.name;
  notice.querySelector(".now").textContent = now.name;
  notice.querySelector("button").addEventListener("click", () => {
    remember();
    location.assign(home);
  });
  page.replaceChildren(notice);
}

// A crowd participant who has not yet answered keeps their seat while their page is open.

function sayPresent() {
  const who = page.querySelector("[data-keeps-seat]");
  const token = csrfToken();
  if (!who || !token) return;
  fetch(`${who.dataset.home}present/`, { method: "POST", headers: { "X-CSRFToken": token } }).catch(() => {});
}

setInterval(sayPresent, PRESENCE_MS);

// Sending.

function showProblem(form, text) {
  form.querySelector("#problem").textContent = `${text} Your answer is still here.`;
  form.querySelector("button span").textContent = "Try again";
  form.querySelector(".send").scrollIntoView({ block: "nearest" });
  // It may have been stored, and only the reply lost.
  const unsaved = document.getElementById("unsaved");
  if (!unsaved) return;
  unsaved.textContent = "Your change may or may not have arrived. Send what you mean to stand.";
  unsaved.hidden = false;
  unsaved.parentElement.replaceChildren(unsaved);
}

function setSending(form, sending) {
  form.querySelector(".questions").disabled = sending;
  if (sending) {
    form.setAttribute("aria-busy", "true");
    form.querySelector("button span").textContent = "Sending…";
  } else {
    form.removeAttribute("aria-busy");
  }
}

function showPage(html, response) {
  page.innerHTML = html;
  taskShownAt = performance.now();
  if (response.ok) {
    history.replaceState(null, "", response.headers.get("X-Fragment"));
    scrollTo(0, 0);
  }
  restoreDraft();
  page.querySelector("h1").focus({ preventScroll: true });
  if (response.ok) return;
  page.querySelector(".above-task")?.remove(); // it is for browsers that load the page afresh, at its top
  const fault = page.querySelector(".fault");
  if (fault?.offsetParent) fault.closest(".question").scrollIntoView();
  else page.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
}

async function send(form) {
  const body = new URLSearchParams(new FormData(form));
  // Opening the link again in another tab may have replaced the cookie since this page was drawn.
  if (csrfToken()) body.set("csrfmiddlewaretoken", csrfToken());
  const focused = document.activeElement;
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), SEND_TIMEOUT_MS);
  setSending(form, true);
  try {
    const request = { method: "POST", body, signal: patience.signal, headers: { "X-Fragment": "1" } };
    const response = await fetch(form.action, request);
    if (!response.headers.has("X-Fragment")) {
      const failure = await response.json().catch(() => ({ detail: "The site did not answer properly." }));
      return showProblem(form, failure.detail);
    }
    const html = await response.text();
    if (response.ok) withStorage("localStorage", (storage) => storage.removeItem(draftName(form)));
    showPage(html, response);
  } catch {
    showProblem(form, "The connection failed.");
  } finally {
    clearTimeout(timer);
    setSending(form, false);
    if (form.isConnected) focused?.focus({ preventScroll: true });
  }
}

function taskIsBrandNew() {
  return performance.now() - taskShownAt < DOUBLE_CLICK_MS;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form !== answerForm()) return;
  event.preventDefault();
  const isSecondPress = taskIsBrandNew() && !form.querySelector(":checked");
  if (form.querySelector("button") && !isSending(form) && !isSecondPress) send(form);
});

// The second half of a double click on Send must not land on the next task.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && taskIsBrandNew()) event.preventDefault();
  },
  true,
);

document.addEventListener("input", (event) => {
  if (event.target.form && event.target.form === answerForm()) noteEdit(event.target.form);
});

// Keys.

function scrollByArrow(event) {
  if (event.key === "Tab") arrowsScroll = false;
  if (!arrowsScroll || event.target.type !== "radio" || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  scrollBy(0, { ArrowUp: -SCROLL_PIXELS, ArrowDown: SCROLL_PIXELS }[event.key] ?? 0);
}

function pressEnter(event, form) {
  const withControl = event.ctrlKey || event.metaKey;
  if (event.target.matches("textarea") && !withControl) return;
  event.preventDefault();
  // Enter after a line of text moves on to a choice that is still to be made.
  const unchosen = [...form.querySelectorAll("[type=radio]")].find(
    (radio) => radio.offsetParent && !form.elements[radio.name].value,
  );
  if (event.target.matches(".own") && unchosen) unchosen.focus();
  else if (!event.repeat) form.querySelector("button")?.click();
}

function pressKey(event, form) {
  // On a layout without Latin letters or plain digits, the key's position stands in for it.
  const key = /^([a-z0-9]|Enter)$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const owners = [...page.querySelectorAll("[data-key]")].filter(
    (element) => element.dataset.key === key.toLowerCase() && element.offsetParent && !element.matches(":disabled"),
  );
  // Where many questions must share a key, it goes to the first that has no reply yet.
  const target = owners.find((element) => element.name && !form.elements[element.name].value) ?? owners.at(-1);
  if (!target) return;
  event.preventDefault();
  target.click();
  target.focus();
  arrowsScroll = true;
  if (target.dataset.needs) form.elements[target.dataset.needs].focus();
}

document.addEventListener("pointerdown", () => (arrowsScroll = true));

document.addEventListener("keydown", (event) => {
  // Safari has ended the composition by the time that it reports the Enter that confirms a word.
  if (event.isComposing || event.keyCode === COMPOSING_KEY_CODE || event.altKey) return;
  if ((event.ctrlKey || event.metaKey) && event.key !== "Enter") return;
  const form = answerForm();
  if (form && isSending(form)) return;
  scrollByArrow(event);
  const typing = event.target.matches("textarea, .own");
  if (event.key === "Escape" && typing) return event.target.blur();
  if (event.key === "Enter" && (event.shiftKey || event.target.matches("a, button"))) return;
  if (event.key === "Enter" && form) return pressEnter(event, form);
  if (!typing && !event.repeat) pressKey(event, form);
});

checkWhoIsAnswering();
withStorage("localStorage", forgetOldDrafts);
restoreDraft();
