// The console's own screens, and those that plugins add.
import { Chat } from "./chat/index.js";
import { Graph } from "./graph/index.js";
import { Privacy } from "./privacy.js";
import { Vault } from "./vault/index.js";

const OWN = [
  { path: "chat", title: "Chat", icon: "message-square", group: "", order: 0, View: Chat },
  { path: "vault", title: "Vault", icon: "database", group: "Memory", order: 0, View: Vault },
  { path: "graph", title: "Graph", icon: "waypoints", group: "Memory", order: 0, View: Graph },
  { path: "privacy", title: "Export and erase", icon: "shield-check", group: "Operate", order: 100, View: Privacy },
];

/** Every screen, in the menu's order. */
export async function listScreens(api) {
  const screens = [...OWN, ...(await api.all("console/screens"))];
  const groups = screens.map(({ group }) => group);
  return screens.sort((a, b) => groups.indexOf(a.group) - groups.indexOf(b.group) || a.order - b.order);
}

/** A plugin's component, fetched when its screen is first opened, so that a broken one spoils no other. */
export async function loadView({ path, styled }) {
  const folder = new URL(`console-screens/${path}/`, document.baseURI);
  const [{ default: View }] = await Promise.all([import(`${folder}index.js`), styled && addStyles(`${folder}style.css`)]);
  if (typeof View !== "function") throw new Error("The screen's index.js must export a component as its default.");
  return View;
}

function addStyles(href) {
  if ([...document.styleSheets].some((sheet) => sheet.href === href)) return;
  return new Promise((done) => {
    const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href });
    link.onload = link.onerror = done;
    document.head.append(link);
  });
}
