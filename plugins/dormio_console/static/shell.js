// The frame around every screen: navigation, the scope, the theme and the keyboard.
import { useAction, useListener, useLoad, useSession } from "./lib/hooks.js";
import { html, useErrorBoundary, useLayoutEffect, useRef, useState } from "./lib/preact.js";
import { go, link, useRoute } from "./lib/route.js";
import { keptTheme } from "./lib/storage.js";
import { Button, Empty, Failed, Icon, Loaded, Page, Problem } from "./parts/basics.js";
import { Dialog } from "./parts/dialog.js";
import { Picker } from "./parts/picker.js";
import { loadView } from "./screens/index.js";

const THEMES = { system: "monitor", light: "sun", dark: "moon" };
const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export function Shell({ switchScope, signOut }) {
  const { me, screens } = useSession();
  const route = useRoute();
  const screen = screens.find(({ path }) => path === route.screen) ?? screens[0];
  const [open, setOpen] = useState(null);
  const switching = useAction();
  const main = useRef();
  const close = () => setOpen(null);

  useLayoutEffect(() => {
    document.title = `${screen.title} · Dormio`;
    main.current.scrollTo(0, 0);
    if (!main.current.contains(document.activeElement)) main.current.focus();
  }, [screen, me.scope]);

  useListener(document, "keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    if (event.key === "k" && (event.ctrlKey || event.metaKey)) setOpen("jump");
    else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
      const target = main.current.querySelector("[aria-keyshortcuts='/']");
      if (!target) return;
      if (target.matches("button")) target.click();
      else target.focus();
    } else return;
    event.preventDefault();
  });

  const pickScope = (scope) =>
    switching.run(async () => {
      await switchScope(scope);
      go(screen.path);
    });
  const jumps = [
    ...screens.map(({ path, title, icon }) => ({ title, icon, pick: () => go(path) })),
    { title: "Switch scope", icon: "user", pick: () => setOpen("scope") },
  ];
  const menu = () => html`<${Menu} current=${screen} onOpen=${setOpen} signOut=${signOut} />`;
  return html`
    <div class="shell">
      <button class="skip button" onClick=${() => main.current.focus()}>Skip to the content</button>
      <aside class="sidebar"><${Brand} />${menu()}</aside>
      <header class="topbar">
        <${Button} kind="quiet" icon="menu" label="Menu" onClick=${() => setOpen("menu")} />
        <${Brand} /><small class="line">${me.scope}</small>
      </header>
      <main ref=${main} tabindex="-1">
        <${Problem} error=${switching.error} />
        <${Screen} key=${`${me.scope} ${screen.path}`} screen=${screen} id=${route.id} />
      </main>
      ${open === "menu" && html`<${Dialog} title="Menu" kind="drawer menu" onClose=${close}>${menu()}<//>`}
      ${open === "jump" && html`<${Picker} title="Go to" placeholder="A screen…" options=${jumps} onClose=${close} />`}
      ${open === "scope" && html`<${Scopes} onPick=${pickScope} onClose=${close} />`}
    </div>
  `;
}

function Screen({ screen, id }) {
  const { title, plugin, View } = screen;
  const { has } = useSession();
  const [error, retry] = useErrorBoundary((error) => console.error(error));
  if (error) return html`<${Failed} error=${error} retry=${retry} />`;
  if (View) return html`<${View} id=${id} />`;
  if (has(plugin)) return html`<${PluginScreen} screen=${screen} id=${id} />`;
  return html`
    <${Page} title=${title}>
      <${Empty} icon="plug" title="The ${plugin} plugin is off">
        In <code>dormio.toml</code>, name <code>"${plugin}"</code> in <code>enable</code> and not in${" "}
        <code>disable</code>, then restart the server.
      <//>
    <//>
  `;
}

function PluginScreen({ screen, id }) {
  const view = useLoad(() => loadView(screen));
  return html`<${Loaded} state=${view}>${(View) => html`<${View} id=${id} />`}<//>`;
}

const Brand = () => html`<span class="brand"><img src="console/logo.svg" alt="" />Dormio</span>`;

function Menu({ current, onOpen, signOut }) {
  const { me, screens } = useSession();
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  function nextTheme() {
    const names = Object.keys(THEMES);
    const next = names[(names.indexOf(theme) + 1) % names.length];
    document.documentElement.dataset.theme = next;
    keptTheme.write(next);
    setTheme(next);
  }
  const item = (screen, index) => html`
    ${screen.group !== (screens[index - 1]?.group ?? "") && html`<p>${screen.group}</p>`}
    <a href=${link(screen.path)} aria-current=${screen === current ? "page" : undefined} onClick=${() => onOpen(null)}>
      <${Icon} name=${screen.icon} />${screen.title}
    </a>
  `;
  return html`
    <button class="scope" aria-label="Switch scope: ${me.scope}" title=${me.scope} onClick=${() => onOpen("scope")}>
      <span><small>Scope${me.role && ` · ${me.role}`}</small><b class="line">${me.scope}</b></span>
      <${Icon} name="chevrons-up-down" />
    </button>
    <nav aria-label="Screens">
      ${screens.map(item)}
    </nav>
    <footer>
      <${Button} kind="quiet jump" onClick=${() => onOpen("jump")}>Go to <kbd>${MODIFIER} K</kbd><//>
      <${Button} kind="quiet" icon=${THEMES[theme]} label="Theme: ${theme}" data-repeats onClick=${nextTheme} />
      <${Button} kind="quiet" icon="log-out" label="Sign out" onClick=${signOut} />
    </footer>
  `;
}

function Scopes({ onPick, onClose }) {
  const { api, me } = useSession();
  const { data = [], error, loading } = useLoad(() => api.all("tenants/me/scopes", { scope: me.granted }));
  const option = (scope, note) => ({ title: scope, icon: "user", note, pick: () => onPick(scope) });
  const options = data.map((scope) => option(scope, scope === me.scope && "current"));
  function other(typed) {
    const scope = typed.startsWith(`${me.granted}/`) ? typed : `${me.granted}/${typed}`;
    return !loading && typed.includes(":") && typed !== me.granted && !data.includes(scope) && option(scope, "new");
  }
  const status = loading ? html`<small>Loading…</small>` : error && html`<${Problem} error=${error} />`;
  return html`
    <${Picker} title="Switch scope" placeholder="Find one, or type user:ana" options=${options}
      other=${other} status=${status} onClose=${onClose} />
  `;
}
