import {
  Button, compact, count, DailyBars, dollars, Empty, Field, FormDialog, html, Loaded, Meter, Notice, number, Page, path,
  percent, toast, useLoad, useSession, useState,
} from "./console.js";

const DAYS = 30;
const DAY_MS = 86_400_000;
const tokens = (totals) => totals.input_tokens + totals.output_tokens;
const LIMITS = [
  { name: "daily_tokens", title: "Tokens today", field: "Tokens a day", period: "today" },
  { name: "monthly_tokens", title: "Tokens this month", field: "Tokens a month", period: "month" },
  { name: "daily_cost", title: "Cost today", field: "US dollars a day", period: "today", money: true },
  { name: "monthly_cost", title: "Cost this month", field: "US dollars a month", period: "month", money: true },
];

export default function Usage() {
  const { api, me } = useSession();
  const state = useLoad(() => Promise.all([api.get("billing/usage"), api.get("billing/limits")]));
  const [editing, setEditing] = useState(false);

  async function save(fields) {
    const limits = LIMITS.map(({ name }) => [name, fields[name] === "" ? null : Number(fields[name])]);
    await api.post(path`admin/tenants/${me.scope}/budget`, Object.fromEntries(limits));
    toast("The budget is set.");
    state.reload();
  }
  const draw = ([usage, limits]) => html`
    <div class="stats">
      ${LIMITS.map((kind) => html`<${Stat} ...${kind} totals=${usage[kind.period]} limit=${limits[kind.name]} />`)}
    </div>
    ${Object.entries(limits.inherited).map(([scope, limits]) => html`<${Shared} scope=${scope} limits=${limits} />`)}
    ${usage.month.cost === null &&
    html`<${Notice}>
      Some calls went to a model with no known price, and the costs leave them out. Give its price in the budgets
      ${" "}plugin’s <code>prices</code>.
    <//>`}
    <${Charts} days=${usage.days} />
    ${editing &&
    html`<${FormDialog} title="Budget of ${me.scope}" submit="Save" onSubmit=${save} onClose=${() => setEditing(false)}>
      <p class="muted">Model calls past a limit are refused. An empty field is no limit.</p>
      <div class="pair">
        ${LIMITS.map(
          ({ name, field, money }) => html`
            <${Field} label=${field}>
              <input name=${name} type="number" min="0" step=${money ? "any" : 1} autofocus
                defaultValue=${limits[name] ?? ""} />
            <//>
          `,
        )}
      </div>
    <//>`}
  `;
  const mayEdit = ["owner", "admin"].includes(me.role) && state.data;
  return html`
    <${Page} title="Usage" about="Model calls of this scope and all below it. Days and months are UTC’s."
      actions=${mayEdit && html`<${Button} icon="pencil" onClick=${() => setEditing(true)}>Set budget<//>`}>
      <${Loaded} state=${state}>${draw}<//>
    <//>
  `;
}

function Stat({ title, money, totals, limit }) {
  const [used, show] = money ? [totals.known_cost, dollars] : [tokens(totals), number];
  const share = limit ? used / limit : 1;
  const unpriced = money && totals.cost === null;
  return html`
    <section class="card padded stack tight" aria-label=${title}>
      <small>${title}</small>
      <strong>${unpriced && !used ? "Unknown" : `${unpriced ? "≥ " : ""}${show(used)}`}</strong>
      ${limit === null
        ? html`<small>${count(totals.calls, "call")} · no limit</small>`
        : html`<${Meter} label=${title} share=${share} /><small>${percent(share)} of ${show(limit)}</small>`}
    </section>
  `;
}

function Shared({ scope, limits }) {
  const set = LIMITS.filter(({ name }) => limits[name] !== null);
  const amount = ({ name, money }) => (money ? dollars(limits[name]) : count(limits[name], "token"));
  const listed = set.map((kind) => `${amount(kind)} a ${kind.period === "today" ? "day" : "month"}`);
  return set.length > 0 && html`<${Notice}>This scope also shares the budget of ${scope}: ${listed.join(", ")}.<//>`;
}

function Charts({ days }) {
  const span = Array.from({ length: DAYS }, (_, back) => new Date(Date.now() - back * DAY_MS).toJSON().slice(0, 10));
  const rows = (...fields) => span.toReversed().map((day) => [day, fields.map((field) => days[day]?.[field] ?? 0)]);
  if (!span.some((day) => days[day]?.calls)) {
    return html`<${Empty} icon="chart-column" title="No model calls in ${DAYS} days">Each call is counted here.<//>`;
  }
  return html`
    <${DailyBars} title="Tokens by day" series=${["Input", "Output"]} rows=${rows("input_tokens", "output_tokens")}
      exact=${number} brief=${compact} />
    ${span.some((day) => days[day]?.known_cost) &&
    html`<${DailyBars} title="Cost by day" series=${["Cost"]} rows=${rows("known_cost")} exact=${dollars} />`}
  `;
}
