// A conversation as a list of turns, built from the event stream or from stored messages. Pure functions.
import { refusal } from "../../lib/api.js";

/** `question` is the user's message: its `text`, `at` and perhaps `speaker`. */
export const newTurn = (id, question) => ({
  id,
  question,
  parts: [],
  recalled: [],
  learned: [],
  refused: [],
  findings: [],
  pauses: [],
});

export function withEvent(turn, event) {
  switch (event.type) {
    case "text":
    case "reasoning":
      return withText(turn, event.type, event.text);
    case "tool_start":
      return withTool(turn, event.call_id, { name: event.tool, args: event.args, status: "running" });
    case "tool_progress":
      return withTool(turn, event.call_id, { name: event.tool, progress: event.progress });
    case "tool_end":
      return withTool(turn, event.call_id, { name: event.tool, result: event.result, status: event.status });
    case "recalled":
      // A resumed turn recalls again, and would seem to have known what it has only just learned.
      return turn.explained ? turn : { ...turn, recalled: event.hits, explained: true };
    case "remembered": {
      const learned = [...turn.learned.filter(({ id }) => !event.records.some((r) => r.id === id)), ...event.records];
      return { ...turn, learned, refused: [...turn.refused, ...event.refused] };
    }
    case "fabrication": {
      const found = event.findings.map((finding) => ({ ...finding, action: event.action }));
      return { ...turn, findings: [...turn.findings, ...found] };
    }
    case "done":
      return { ...turn, busy: false, explained: true, pauses: event.reply.pauses, stopped: event.reply.stopped };
    default:
      return turn;
  }
}

function withText(turn, type, text) {
  const last = turn.parts.at(-1);
  if (last?.type !== type) return { ...turn, parts: [...turn.parts, { type, text }] };
  return { ...turn, parts: turn.parts.with(-1, { type, text: last.text + text }) };
}

function withTool(turn, id, fields) {
  const index = turn.parts.findIndex((part) => part.id === id);
  if (index < 0) return { ...turn, parts: [...turn.parts, { type: "tool", id, ...fields }] };
  return { ...turn, parts: turn.parts.with(index, { ...turn.parts[index], ...fields }) };
}

/** `messages` are oldest first. `outcomes` tell the rest of a turn; for one that has none, a trace may. */
export function storedTurns({ messages, outcomes, traces, pauses }) {
  const turns = [];
  for (const message of messages) {
    const asked = message.source === "user";
    if (asked || !turns.length) turns.push(newTurn(message.id, asked ? message : null));
    turns.push(withMessage(turns.pop(), message));
  }
  if (turns.length) turns.push({ ...turns.pop(), pauses });
  return turns.map((turn) => {
    const outcome = outcomes.find(({ question }) => question === turn.id);
    return outcome ? withOutcome(turn, outcome) : withTraces(turn, traces);
  });
}

function withOutcome(turn, { ending, stopped, error, retry_at, recalled, learned, refused, findings, text }) {
  const isUnanswered = turn.isUnanswered && ending !== "done";
  return {
    ...(text ? withText(turn, "text", text) : turn),
    ...{ recalled, learned, refused, findings, stopped, isUnanswered },
    explained: true,
    isCancelled: isUnanswered && ending === "cancelled",
    error: isUnanswered && error && refusal(0, error, (new Date(retry_at) - Date.now()) / 1000),
  };
}

function withTraces(turn, traces) {
  const own = traces.filter((trace) => trace.messages.includes(turn.id));
  const findings = own.flatMap((trace) => trace.findings);
  return {
    ...turn,
    explained: own.length > 0,
    recalled: own.at(-1)?.recalled ?? [],
    learned: [...new Set(own.flatMap((trace) => trace.learned))].map((id) => ({ id })),
    findings: findings.length ? findings : turn.findings,
  };
}

/** A stored turn that is still being written, by a request that this page does not hold. */
export function asRunning(turn) {
  const parts = turn.parts.map((part) => (part.type === "tool" ? { status: "running", ...part } : part));
  return { ...turn, parts, busy: true };
}

/** The stored turn, with the text that `live` was in the middle of when it broke off. */
export function withUnsaved(turn, live) {
  const last = live?.question?.text === turn.question?.text ? live?.parts.at(-1) : null;
  const isStored = (text) => turn.parts.some((part) => part.text?.includes(text.trim()));
  return turn.isUnanswered && last?.type === "text" && !isStored(last.text) ? { ...turn, unsaved: last.text } : turn;
}

function withMessage(turn, { source, text, speaker, metadata }) {
  if (source === "user") return { ...turn, isUnanswered: !speaker };
  if (source === "tool") {
    const given = { ...(metadata.name && { name: metadata.name }), ...(metadata.args && { args: metadata.args }) };
    return withTool(turn, metadata.tool_call_id, { ...given, result: text, status: metadata.status ?? "ok" });
  }
  if (text) turn = { ...turn, parts: [...turn.parts, { type: "text", text }] };
  if (metadata.flagged) turn = { ...turn, findings: [{ kind: "claim", action: "observed" }] };
  const calls = Array.isArray(metadata.tool_calls) ? metadata.tool_calls : [];
  turn = { ...turn, isUnanswered: calls.length > 0 };
  return calls.reduce((turn, { id, name, args }) => withTool(turn, id, { name, args }), turn);
}
