import { path } from "../../lib/api.js";
import { ago } from "../../lib/format.js";
import { useLoad, usePages, useSession } from "../../lib/hooks.js";
import { html, useLayoutEffect, useRef, useState } from "../../lib/preact.js";
import { go, link } from "../../lib/route.js";
import { Button, Empty, Loaded, Notice, Problem } from "../../parts/basics.js";
import { Picker } from "../../parts/picker.js";
import { useScrolling } from "./scrolling.js";
import { hasMargin, Turn } from "./turn.js";
import { newTurn, storedTurns, withEvent } from "./turns.js";

const PAGE = 200;
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export function Chat({ id }) {
  // A new conversation has its id before it has an address, so that getting the address does not interrupt its reply.
  const fresh = useRef({ id: newId() });
  if (fresh.current.seen && fresh.current.id !== id) fresh.current = { id: newId() };
  if (fresh.current.id === id) fresh.current.seen = true;
  const conversation = id || fresh.current.id;
  return html`<${Conversation} key=${conversation} id=${conversation} isNew=${!id} />`;
}

function Conversation({ id, isNew }) {
  const { api, me, has } = useSession();
  const [turns, setTurns] = useState([]);
  const [reach, setReach] = useState(PAGE);
  const [browsing, setBrowsing] = useState(false);
  const stream = useRef();
  const { scroller, onScroll, toEnd, keepPlace } = useScrolling(turns);
  const busy = turns.some((turn) => turn.busy);

  const stored = useLoad(async () => {
    if (isNew) return { earlier: false };
    const [messages, traces, pauses] = await Promise.all([
      api.all(path`chats/${id}/messages`, { newest_first: true }, reach + 1),
      has("traces") ? api.get("traces", { limit: 100 }).then((page) => page.items) : [],
      api.all(path`chats/${id}/pauses`),
    ]);
    keepPlace();
    setTurns(storedTurns(messages.slice(0, reach).reverse(), traces, pauses));
    return { earlier: messages.length > reach };
  }, [reach]);

  useLayoutEffect(() => () => stream.current?.abort(), []);

  /** Streams into the last turn. It throws only if the server took nothing, so that the caller can offer it again. */
  async function follow(route, body) {
    const change = (edit) => setTurns((turns) => turns.with(-1, edit(turns.at(-1))));
    const { signal } = (stream.current = new AbortController());
    let last;
    change((turn) => ({ ...turn, busy: true, error: null }));
    try {
      for await (const event of api.stream(route, body, signal)) {
        if (!last) change((turn) => ({ ...turn, pauses: [] }));
        if (!last && isNew) go("chat", id);
        change((turn) => withEvent(turn, event));
        last = event.type;
      }
    } catch (error) {
      if (!last && !signal.aborted) {
        change((turn) => ({ ...turn, busy: false }));
        throw error;
      }
    }
    if (last === "done" || last === "error") return;
    const error = !signal.aborted && { message: "The connection broke before the reply was complete." };
    change((turn) => ({ ...turn, busy: false, cancelled: signal.aborted, error }));
  }

  async function send(message) {
    toEnd();
    const before = turns;
    const asked = newTurn(newId(), { text: message, at: Date.now() });
    setTurns([...turns.map((turn) => ({ ...turn, pauses: [] })), asked]);
    try {
      await follow("stream/typed", { message, conversation: id });
    } catch (error) {
      setTurns(before);
      throw error;
    }
  }

  const opener = turns.find((turn) => turn.question)?.question.speaker;
  const answer = (fields) => follow("resume/typed", fields);
  const welcome = html`
    <${Empty} icon="sparkles" title=${me.has_model ? "Talk to an agent that remembers" : "Store and recall"}
      action=${html`<a href=${link("vault")}>Or bring your ChatGPT or Claude history into the vault</a>`}>
      Say something worth keeping, such as “I live in Oslo”, and ask about it in a new chat. Beside each reply you see
      ${" "}what was recalled and why, and what was learned.
    <//>
  `;
  const thread = ({ earlier }) => html`
    ${earlier &&
    html`<div class="more">
      <${Button} disabled=${busy} busy=${stored.loading} onClick=${() => setReach(reach + PAGE)}>Show earlier<//>
    </div>`}
    ${turns.map(
      (turn, index) => html`
        <${Turn} key=${turn.id} turn=${turn} previous=${turns[index - 1]} opener=${opener} onAnswer=${answer} />
      `,
    )}
    ${!turns.length && welcome}
  `;
  // An imported conversation has nothing to say in the margin.
  const isTranscript = turns.length > 0 && !busy && !turns.some(hasMargin);
  return html`
    <div class="chat ${isTranscript ? "transcript" : ""}">
      <header class="bar">
        <h1 class="line">Chat</h1>
        <${Button} icon="history" onClick=${() => setBrowsing(true)}>History<//>
        <${Button} icon="plus" disabled=${isNew} onClick=${() => go("chat")}>New chat<//>
      </header>
      <div class="thread" ref=${scroller} onScroll=${onScroll}>
        <div role="log" aria-label="Conversation" aria-busy=${busy}><${Loaded} state=${stored}>${thread}<//></div>
      </div>
      <${Composer} busy=${busy} ready=${!stored.loading && !stored.error} onSend=${send}
        onStop=${() => stream.current.abort()} />
      ${browsing && html`<${History} onClose=${() => setBrowsing(false)} />`}
    </div>
  `;
}

function Composer({ busy, ready, onSend, onStop }) {
  const { me } = useSession();
  const [text, setText] = useState("");
  const [error, setError] = useState(null);
  const box = useRef();
  useLayoutEffect(() => {
    if (matchMedia("(pointer: fine)").matches) box.current.focus();
  }, []);

  async function submit(event) {
    event.preventDefault();
    if (busy || !ready || !text.trim()) return;
    setText("");
    box.current.focus();
    setError(null);
    try {
      await onSend(text.trim());
    } catch (error) {
      setText((since) => [text, since].filter(Boolean).join("\n"));
      setError(error);
    }
  }
  const onKeyDown = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event);
  return html`
    <form class="composer" onSubmit=${submit}>
      ${!me.has_model &&
      html`<${Notice}>
        No model is set, so messages are stored and recalled but not answered. For answers, put${" "}
        <code>model = "provider:name"</code> in <code>dormio.toml</code>, and restart.
      <//>`}
      <${Problem} error=${error} />
      <div class="box">
        <textarea ref=${box} rows="1" dir="auto" aria-label="Message" aria-keyshortcuts="/"
          placeholder="Write a message" value=${text} onInput=${(event) => setText(event.target.value)}
          onKeyDown=${onKeyDown} />
        ${busy
          ? html`<${Button} key="stop" icon="square" label="Stop" onClick=${onStop} />`
          : html`<${Button} key="send" type="submit" kind="primary" icon="arrow-up" label="Send"
              disabled=${!ready || !text.trim()} />`}
      </div>
    </form>
  `;
}

function History({ onClose }) {
  const chats = usePages("chats", {}, 100);
  const options = (chats.data ?? []).map(({ id, title, updated_at }) => ({
    title,
    icon: "message-square",
    note: ago(updated_at),
    pick: () => go("chat", id),
  }));
  const status = html`
    <${Loaded} state=${chats} empty=${html`<small>This scope has no conversations yet.</small>`}>${() => null}<//>
  `;
  return html`
    <${Picker} title="Conversations" placeholder="Find one by its first message" options=${options} status=${status}
      onClose=${onClose} />
  `;
}
