// Every page works without this. It keeps the results up to date, and spares the wait for a file that is too large.
"use strict";

const POLL_MILLISECONDS = 2000;

// Nodes are changed in place, so that focus and scroll stay where they are.
function update(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName) return node.replaceWith(wanted);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = wanted.nodeValue);
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const [old, fresh] = [[...node.childNodes], [...wanted.childNodes]];
  // Sections come and go. The one with the focus keeps its nodes, and the rest are matched on either side of it.
  const held = old.findIndex((child) => child.contains(document.activeElement));
  const twin = held < 0 ? -1 : fresh.findIndex((child) => landmark(child) && landmark(child) === landmark(old[held]));
  if (twin < 0) return updateAll(node, old, fresh, null);
  updateAll(node, old.slice(0, held), fresh.slice(0, twin), old[held]);
  updateAll(node, old.slice(held), fresh.slice(twin), null);
}

function landmark(node) {
  return node.id || node.ariaLabel || node.querySelector?.(":scope > td > a")?.getAttribute("href");
}

function updateAll(parent, old, fresh, next) {
  fresh.forEach((child, place) => (old[place] ? update(old[place], child) : parent.insertBefore(child, next)));
  old.slice(fresh.length).forEach((child) => child.remove());
}

async function refresh(live) {
  const reply = await fetch(live.firstElementChild.dataset.address);
  if (reply.status === 401) return location.assign("/sign-in");
  if (!reply.ok) throw new Error(reply.statusText);
  if (reply.status === 204) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  update(live.firstElementChild, page.body.firstElementChild);
}

async function follow(live) {
  const [choice, trouble] = ["follow", "trouble"].map((id) => document.getElementById(id));
  choice.hidden = false;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    const isSelecting = !getSelection().isCollapsed && getSelection().containsNode(live, true);
    if (document.hidden || isSelecting || !choice.control.checked) continue;
    const message = await refresh(live).then(
      () => "",
      () => "The campaign cannot be reached, so these figures may be out of date. This page keeps trying.",
    );
    if (trouble.textContent !== message) trouble.textContent = message;
  }
}

const live = document.getElementById("live");
if (live) follow(live);

document.getElementById("file")?.addEventListener("change", ({ target }) => {
  target.setCustomValidity(target.files[0]?.size > Number(target.dataset.most) ? target.dataset.tooLarge : "");
  target.reportValidity();
});
