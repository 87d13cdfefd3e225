// Who is signed in, and in which scope.
import { connect } from "./lib/api.js";
import { Session, useListener, useLoad } from "./lib/hooks.js";
import { html, render, useState } from "./lib/preact.js";
import { keptScope, keptTheme, keptToken } from "./lib/storage.js";
import { Loaded } from "./parts/basics.js";
import { Toasts } from "./parts/toast.js";
import { listScreens } from "./screens/index.js";
import { SignIn } from "./screens/sign-in.js";
import { Shell } from "./shell.js";

/** The token of a sign-in link, which is taken out of the address bar at once. */
function linkedToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return null;
  history.replaceState(null, "", location.pathname + location.search);
  keptToken.write(token);
  keptScope.write(null);
  return token;
}

function App() {
  const [{ token, refused }, setAccess] = useState(() => ({ token: linkedToken() ?? keptToken.read() }));
  function sign(token, refused = false) {
    keptToken.write(token);
    keptScope.write(null);
    setAccess({ token, refused });
  }
  useListener(window, "hashchange", () => {
    const linked = linkedToken();
    if (linked) sign(linked);
  });
  return html`
    ${token
      ? html`<${SignedIn} key=${token} token=${token} signOut=${(refused) => sign(null, refused)} />`
      : html`<${SignIn} refused=${refused} onToken=${sign} />`}
    <${Toasts} />
  `;
}

function SignedIn({ token, signOut }) {
  const [switched, setSwitched] = useState(null);
  const first = useLoad(() => open(keptScope.read()).catch(() => open(null)));

  async function open(scope) {
    const refuse = () => signOut(true);
    const me = await connect(token, scope, refuse).get("tenants/me");
    const api = connect(token, me.scope, refuse);
    const screens = await listScreens(api);
    keptScope.write(me.scope);
    return { me, api, screens, has: (plugin) => me.plugins.includes(plugin) };
  }

  const session = switched ?? first.data;
  if (!session) return html`<main class="gate"><${Loaded} state=${first} /></main>`;
  return html`
    <${Session.Provider} value=${session}>
      <${Shell} switchScope=${async (scope) => setSwitched(await open(scope))} signOut=${() => signOut(false)} />
    <//>
  `;
}

document.documentElement.dataset.theme = keptTheme.read() ?? "system";
render(html`<${App} />`, document.getElementById("app"));
