import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Button, Field, Notice } from "../parts/basics.js";

const REFUSED = "The token was refused. It may have expired. Sign in again, and what you had typed is still there.";

export function SignIn({ refused, onToken }) {
  const [malformed, setMalformed] = useState(false);
  const input = useRef();
  useLayoutEffect(() => {
    document.title = "Sign in · Dormio";
    input.current.focus();
  }, []);

  function submit(event) {
    event.preventDefault();
    // People paste the whole link, or a whole header, as often as the token.
    const token = input.current.value.trim().replace(/^.*#token=|^Bearer\s+/i, "");
    if (/^[!-~]+$/.test(token)) onToken(token);
    else setMalformed(true);
  }
  const fault = malformed ? "That is not a token." : refused && REFUSED;
  return html`
    <main class="gate">
      <form class="card stack" onSubmit=${submit}>
        <img src="console/logo.svg" alt="" />
        <h1>Sign in to Dormio</h1>
        <p class="muted">
          Open the link that <code>dormio serve</code> printed, or paste a token from <code>dormio token</code>.
        </p>
        ${fault && html`<${Notice} tone="bad">${fault}<//>`}
        <${Field} label="Token" hint="It is kept in this tab until you close it.">
          <input ref=${input} type="password" required autocomplete="off" />
        <//>
        <${Button} type="submit" kind="primary">Sign in<//>
      </form>
    </main>
  `;
}
