// Who is signed in, and in which scope.
import { connect } from "./lib/api.js";
import { keepDraftsOf, personOf } from "./lib/drafts.js";
import { Session, useListener, useLoad } from "./lib/hooks.js";
import { ignoreRepeats } from "./lib/once.js";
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
  return token;
}

function App() {
  const [{ token, refused }, setAccess] = useState(() => ({ token: linkedToken() ?? keptToken.read() }));
  function sign(token, refused = false) {
    keptToken.write(token);
    if (!token && !refused) {
      keptScope.write(null);
      keepDraftsOf(null);
    }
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
  const refuse = () => signOut(true);
  const identify = (scope) => connect(token, scope, refuse).get("tenants/me");
  const first = useLoad(resume);

  /** Someone who comes back with a new token goes on in the scope that they were in. */
  async function resume() {
    const { person, scope } = JSON.parse(keptScope.read()) ?? {};
    const me = await identify(null);
    keepDraftsOf(personOf(me));
    return open(person === personOf(me) && scope !== me.scope ? await identify(scope) : me);
  }

  async function open(me) {
    const api = connect(token, me.scope, refuse);
    const screens = await listScreens(api);
    keptScope.write(JSON.stringify({ person: personOf(me), scope: me.scope }));
    return { me, api, screens, has: (plugin) => me.plugins.includes(plugin) };
  }

  const switchScope = async (scope) => setSwitched(await open(await identify(scope)));
  const session = switched ?? first.data;
  if (!session) return html`<main class="gate"><${Loaded} state=${first} /></main>`;
  return html`
    <${Session.Provider} value=${session}>
      <${Shell} switchScope=${switchScope} signOut=${() => signOut(false)} />
    <//>
  `;
}

ignoreRepeats();
document.documentElement.dataset.theme = keptTheme.read() ?? "system";
render(html`<${App} />`, document.getElementById("app"));
