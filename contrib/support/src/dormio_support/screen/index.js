import {
  Badge, Button, Choice, Empty, Field, FormDialog, html, Loaded, Page, path, toast, usePages, useSession, useState,
} from "./console.js";

const STATUSES = [["open", "Open"], ["closed", "Closed"]];

export default function Tickets() {
  const [status, setStatus] = useState("open");
  const [closing, setClosing] = useState(null);
  const tickets = usePages("tickets", { status });
  const empty = html`<${Empty} icon="hand" title="No ${status} tickets">The agent opens one when it cannot help.<//>`;
  const row = (ticket) => html`<${Ticket} ticket=${ticket} onClose=${() => setClosing(ticket)} />`;
  return html`
    <${Page} title="Tickets" about="This customer’s problems that could not be solved in the chat.">
      <${Choice} label="Status" options=${STATUSES} value=${status} onChange=${setStatus} />
      <${Loaded} state=${tickets} empty=${empty}>
        ${(items) => html`<ul class="rows card" aria-label="Tickets">${items.map(row)}</ul>`}
      <//>
      ${closing && html`<${Close} ticket=${closing} onDone=${tickets.reload} onClose=${() => setClosing(null)} />`}
    <//>
  `;
}

const Ticket = ({ ticket, onClose }) => html`
  <li class="row ticket">
    <div class="grow">
      <b dir="auto">${ticket.subject}</b>
      <div class="meta">
        <code>${ticket.ticket_id}</code>
        <${Badge} tone=${ticket.priority === "high" ? "bad" : ""}>${ticket.priority}<//>
        ${ticket.resolution && html`<span class="resolution" dir="auto">${ticket.resolution}</span>`}
      </div>
    </div>
    ${ticket.status === "open" && html`<${Button} icon="check" onClick=${onClose}>Resolve<//>`}
  </li>
`;

function Close({ ticket, onDone, onClose }) {
  const { api } = useSession();
  async function submit({ resolution }) {
    await api.post(path`tickets/${ticket.ticket_id}/close`, { resolution });
    toast("The ticket is closed");
    onDone();
  }
  return html`
    <${FormDialog} title="Close ${ticket.ticket_id}" submit="Close the ticket" onSubmit=${submit} onClose=${onClose}>
      <${Field} label="Resolution"><input name="resolution" required maxlength="500" autofocus /><//>
    <//>
  `;
}
