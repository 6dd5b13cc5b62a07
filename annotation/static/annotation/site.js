// Conveniences for admins and researchers. The pages work without any of them.
"use strict";

const LIVE_INTERVAL_MS = 1500;
const RESEND_AFTER_MS = 5000;
const sentAt = new WeakMap();

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  const question = form.dataset.confirm;
  const isDoubleClick = performance.now() - sentAt.get(form) < RESEND_AFTER_MS;
  if (isDoubleClick || (question && !confirm(question))) return event.preventDefault();
  sentAt.set(form, performance.now());
  form.setAttribute("aria-busy", "true");
  // Signing in again in another tab has replaced the cookie since this page was drawn.
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/);
  if (token) form.elements.csrfmiddlewaretoken.value = token[1];
});

document.addEventListener("click", async (event) => {
  if (!event.target.matches("[data-copy]")) return;
  const field = event.target.previousElementSibling;
  field.select();
  // Browsers give the clipboard only to secure pages; elsewhere the text is left selected.
  const copied = await navigator.clipboard?.writeText(field.value).then(() => true, () => false);
  event.target.textContent = copied ? "Copied" : "Selected";
});

// A browser cannot point at a fault in a field that is folded away.
document.addEventListener("invalid", (event) => event.target.closest("details")?.setAttribute("open", ""), true);

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-send-on-change] :is(select:not([multiple]), [type=number])")) {
    event.target.form.requestSubmit();
  }
});

async function followGeneration() {
  const shown = document.getElementById("live");
  const html = await fetch(location.href).then((response) => (response.ok ? response.text() : null), () => null);
  if (html) {
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("live");
    if (fresh?.dataset.state !== shown.dataset.state) return location.reload();
    shown.replaceWith(fresh);
  }
  setTimeout(followGeneration, LIVE_INTERVAL_MS);
}

function showWorkload(output) {
  const form = new FormData(output.form);
  const isCausal = form.get("kind") === "causal";
  const filled = (pattern) => [...form].filter(([name, value]) => pattern.test(name) && value).length;
  const models = filled(isCausal ? /^lm\d_source/ : /^checkpoint_/);
  const methods = form.getAll("methods").length + (isCausal ? filled(/^lm1_(vectors|pairs)/) : 0);
  const concepts = form.get("concepts").split("\n").filter((line) => line.trim()).length;
  const asksConcept = form.get("form") === "concept";
  const directions = asksConcept ? methods * concepts : methods * form.get("directions") + +form.get("decoys");
  const tasks = models * directions * form.get("tasks_per_direction");
  const each = Math.ceil((tasks * form.get("answers_per_task")) / form.get("annotators")) + +form.get("attention_checks");
  output.value = tasks && Number.isFinite(each) ? `Up to ${tasks} tasks, and ${each} for each annotator.` : "";
}

function driveSlider(slider) {
  const range = slider.querySelector("input");
  const show = () => {
    document.querySelector(".stops .current")?.classList.remove("current");
    const line = document.querySelector(`.stops [data-level="${range.value}"]`);
    line.classList.add("current");
    slider.querySelector("output").value = line.firstElementChild.textContent;
    slider.querySelector(".shown").replaceChildren(line.lastElementChild.cloneNode(true));
  };
  // In the query, since a browser does not reload an address that has a fragment.
  const address = new URL(location.href);
  range.value = address.searchParams.get("level") ?? range.value;
  range.addEventListener("input", show);
  range.addEventListener("change", () => {
    address.searchParams.set("level", range.value);
    history.replaceState(null, "", address);
  });
  slider.hidden = false;
  show();
}

if (document.querySelector("[data-live]")) setTimeout(followGeneration, LIVE_INTERVAL_MS);
for (const slider of document.querySelectorAll("#slider")) driveSlider(slider);
for (const output of document.querySelectorAll("#workload")) {
  output.form.addEventListener("input", () => showWorkload(output));
  showWorkload(output);
}
