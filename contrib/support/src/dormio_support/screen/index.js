import {
  Badge, Button, Choice, DraftDialog, Empty, Field, html, Loaded, Page, path, toast, useForm, usePages, useSession,
  useState,
} from "./console.js";

const STATUSES = [["open", "Open"], ["closed", "Closed"]];

export default function Tickets() {
  const [status, setStatus] = useState("open");
  const tickets = usePages("tickets", { status });
  const empty = html`<${Empty} icon="hand" title="No ${status} tickets">The agent opens one when it cannot help.<//>`;
  const row = (ticket) => html`<${Ticket} key=${ticket.ticket_id} ticket=${ticket} onDone=${tickets.reload} />`;
  return html`
    <${Page} title="Tickets" about="This customer’s problems that could not be solved in the chat.">
      <${Choice} label="Status" options=${STATUSES} value=${status} onChange=${setStatus} />
      <${Loaded} state=${tickets} empty=${empty}>
        ${(items) => html`<ul class="rows card" aria-label="Tickets">${items.map(row)}</ul>`}
      <//>
    <//>
  `;
}

const Ticket = ({ ticket, onDone }) => html`
  <li class="row ticket">
    <div class="grow">
      <b dir="auto">${ticket.subject}</b>
      <div class="meta">
        <code>${ticket.ticket_id}</code>
        <${Badge} tone=${ticket.priority === "high" ? "bad" : ""}>${ticket.priority}<//>
        ${ticket.resolution && html`<span class="resolution" dir="auto">${ticket.resolution}</span>`}
      </div>
    </div>
    ${ticket.status === "open" && html`<${Resolve} ticket=${ticket} onDone=${onDone} />`}
  </li>
`;

function Resolve({ ticket, onDone }) {
  const { api } = useSession();
  const form = useForm(`resolution ${ticket.ticket_id}`);
  async function submit({ resolution }) {
    await api.post(path`tickets/${ticket.ticket_id}/close`, { resolution });
    toast("The ticket is closed");
    onDone();
  }
  return html`
    <${Button} icon="check" onClick=${() => form.open({ resolution: "" })}>Resolve<//>
    <${DraftDialog} form=${form} title="Close ${ticket.ticket_id}" submit="Close the ticket" onSubmit=${submit}>
      <${Field} label="Resolution"><input required maxlength="500" autofocus ...${form.field("resolution")} /><//>
    <//>
  `;
}
