import { count } from "../../lib/format.js";
import { useLoad, useSession } from "../../lib/hooks.js";
import { html, useLayoutEffect, useRef } from "../../lib/preact.js";
import { Button, Notice, Problem } from "../../parts/basics.js";

const SCOPES_COUNTED = 100;

export function Composer({ chat, onSend }) {
  const { me } = useSession();
  const { text, setText, busy, stored, stopping } = chat;
  const maySend = !busy && !stored.loading && !stored.error && text.trim() !== "";
  const box = useRef();
  useLayoutEffect(() => {
    if (matchMedia("(pointer: fine)").matches) box.current.focus();
  }, []);

  function submit(event) {
    event.preventDefault();
    if (!maySend) return;
    box.current.focus();
    onSend();
  }
  const onKeyDown = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event);
  return html`
    <form class="composer" onSubmit=${submit}>
      <${Audience} />
      ${!me.has_model &&
      html`<${Notice}>
        No model is set, so messages are stored and recalled but not answered. For answers, put${" "}
        <code>model = "provider:name"</code> in <code>dormio.toml</code>, and restart.
      <//>`}
      <${Problem} error=${(busy && stopping.error) || chat.error} />
      <div class="box">
        <textarea ref=${box} rows="1" dir="auto" aria-label="Message" aria-keyshortcuts="/"
          placeholder="Write a message" value=${text} onInput=${(event) => setText(event.target.value)}
          onKeyDown=${onKeyDown} />
        ${busy
          ? html`<${Button} key="stop" icon="square" label="Stop" busy=${stopping.busy} onClick=${chat.stop} />`
          : html`<${Button} key="send" type="submit" kind="primary" icon="arrow-up" label="Send"
              disabled=${!maySend} />`}
      </div>
    </form>
  `;
}

/** A scope reads all that its ancestors hold. */
function Audience() {
  const { api, me } = useSession();
  const { data } = useLoad(() => api.get("tenants/me/scopes", { limit: SCOPES_COUNTED + 1 }));
  const below = data?.items.filter((scope) => scope !== me.scope) ?? [];
  if (!below.length) return null;
  const example = html`<code>${below[0].slice(me.scope.length + 1)}</code>`;
  return html`
    <${Notice} tone="warn">
      What you write here can be read by ${data.next && "more than "}${count(below.length, "scope")} below this one
      ${below.length > 1 ? ", such as " : ", "}${example}. To keep it private, switch to a scope with none below it.
    <//>
  `;
}
