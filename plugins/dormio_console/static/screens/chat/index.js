import { newId } from "../../lib/api.js";
import { useDraft } from "../../lib/drafts.js";
import { ago } from "../../lib/format.js";
import { usePages, useSession } from "../../lib/hooks.js";
import { html, useLayoutEffect, useRef, useState } from "../../lib/preact.js";
import { go, link } from "../../lib/route.js";
import { Button, Empty, Loaded } from "../../parts/basics.js";
import { Picker } from "../../parts/picker.js";
import { Composer } from "./composer.js";
import { useConversation } from "./conversation.js";
import { useScrolling } from "./scrolling.js";
import { hasMargin, Turn } from "./turn.js";

export function Chat({ id }) {
  // A new conversation has its id before it has an address, so that getting the address does not interrupt its reply.
  // While all that it has is a draft, it stays the new one, since the history could not lead back to it.
  const [drafted, setDrafted] = useDraft("new chat");
  const fresh = useRef();
  fresh.current = id ? null : (fresh.current ?? drafted ?? newId());
  const conversation = id || fresh.current;
  const markDrafted = (is) => setDrafted((other) => (is ? conversation : other === conversation ? null : other));
  return html`<${Conversation} key=${conversation} id=${conversation} isNew=${!id} markDrafted=${markDrafted} />`;
}

function Conversation({ id, isNew, markDrafted }) {
  const { me } = useSession();
  const chat = useConversation(id, isNew);
  const { turns, stored, busy } = chat;
  const [browsing, setBrowsing] = useState(false);
  const { scroller, onScroll, toEnd, keepPlace } = useScrolling(turns);
  const isOnlyDraft = stored.data && !turns.length && !stored.data.found?.length && chat.text !== "";
  useLayoutEffect(() => stored.data && markDrafted(isOnlyDraft), [isOnlyDraft]);

  function send() {
    toEnd();
    if (isNew) go("chat", id);
    chat.send();
  }
  function showEarlier() {
    keepPlace();
    chat.showEarlier();
  }
  const opener = turns.find((turn) => turn.question)?.question.speaker;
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
      <${Button} disabled=${busy} busy=${stored.loading} onClick=${showEarlier}>Show earlier<//>
    </div>`}
    ${turns.map(
      (turn, index) => html`
        <${Turn} key=${turn.id} turn=${turn} previous=${turns[index - 1]} opener=${opener} onAnswer=${chat.answer}
          onRetry=${me.has_model && turn === turns.at(-1) && turn.question && chat.retry} />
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
        <div role="log" aria-label="Conversation" aria-busy=${busy}>
          <${Loaded} state=${turns.length ? { data: stored.data ?? {} } : stored}>${thread}<//>
        </div>
      </div>
      <${Composer} chat=${chat} onSend=${send} />
      ${browsing && html`<${History} onClose=${() => setBrowsing(false)} />`}
    </div>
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
