import {
  Button, compact, count, DailyBars, dollars, DraftDialog, Empty, Field, html, Loaded, Meter, Notice, number, Page,
  path, percent, toast, useForm, useLoad, useSession, useState,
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
const isSet = (limit) => limit !== null && limit !== "";
const hasMoneyLimit = (limits) => LIMITS.some(({ name, money }) => money && isSet(limits[name]));
const editable = (limits) =>
  Object.fromEntries(LIMITS.map(({ name }) => [name, isSet(limits[name]) ? Number(limits[name]) : null]));

export default function Usage() {
  const { api, me } = useSession();
  const state = useLoad(() => Promise.all([api.get("billing/usage"), api.get("billing/limits")]));
  const form = useForm("budget");

  const draw = ([usage, limits]) => html`
    ${limits.unpriced_models.length > 0 && [limits, ...Object.values(limits.inherited)].some(hasMoneyLimit) &&
    html`<${Unpriced} models=${limits.unpriced_models} verb="refuses" />`}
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
    <${Budget} form=${form} unpriced=${limits.unpriced_models} onClose=${state.reload} />
  `;
  const mayEdit = ["owner", "admin"].includes(me.role) && state.data;
  const edit = () => form.open(editable(state.data[1]));
  return html`
    <${Page} title="Usage" about="Model calls of this scope and all below it. Days and months are UTC’s."
      actions=${mayEdit && html`<${Button} icon="pencil" onClick=${edit}>Set budget<//>`}>
      <${Loaded} state=${state}>${draw}<//>
    <//>
  `;
}

function Budget({ form, unpriced, onClose }) {
  const { api, me } = useSession();
  const [accepted, setAccepted] = useState(false);
  const blocks = form.isOpen && unpriced.length > 0 && hasMoneyLimit(form.values);
  async function save(values, { expected }) {
    const body = { ...editable(values), expected: editable({ ...values, ...expected }) };
    await api.post(path`admin/tenants/${me.scope}/budget`, body);
    toast("The budget is set.");
  }
  function close() {
    setAccepted(false);
    onClose();
  }
  return html`
    <${DraftDialog} form=${form} title="Budget of ${me.scope}" submit="Save" disabled=${blocks && !accepted}
      onSubmit=${save} latest=${() => api.get("billing/limits").then(editable)} onClose=${close}>
      <p class="muted">Model calls past a limit are refused. An empty field is no limit.</p>
      <div class="pair">
        ${LIMITS.map(
          ({ name, field, money }) => html`
            <${Field} label=${field}>
              <input type="number" min="0" step=${money ? "any" : 1} autofocus ...${form.field(name)} />
            <//>
          `,
        )}
      </div>
      ${blocks &&
      html`<${Unpriced} models=${unpriced} verb="would refuse" />
        <label class="inline">
          <input type="checkbox" checked=${accepted} onChange=${(event) => setAccepted(event.target.checked)} />
          Save it anyway, and block those chats
        </label>`}
    <//>
  `;
}

const Unpriced = ({ models, verb }) => html`
  <${Notice} tone="warn">
    No price is known for ${models.join(" or ")}, so a limit in dollars ${verb} every chat with it, however little is
    ${" "}spent. Limit tokens instead, or give the price under <code>prices</code> in <code>[plugins.budgets]</code>.
  <//>
`;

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
