// A conversation as a list of turns, built from the event stream or from stored messages. Pure functions.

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
    case "error":
      return { ...turn, busy: false, error: event.error };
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

/** `messages` are oldest first. Traces, where there still are some, tell what each turn recalled and learned. */
export function storedTurns(messages, traces, pauses) {
  const turns = [];
  for (const message of messages) {
    const asked = message.source === "user";
    if (asked || !turns.length) turns.push(newTurn(message.id, asked ? message : null));
    turns.push(withMessage(turns.pop(), message));
  }
  if (turns.length) turns.push({ ...turns.pop(), pauses });
  return turns.map((turn) => {
    const own = traces.filter((trace) => trace.messages.includes(turn.id));
    const findings = own.flatMap((trace) => trace.findings);
    return {
      ...turn,
      explained: own.length > 0,
      recalled: own.at(-1)?.recalled ?? [],
      learned: [...new Set(own.flatMap((trace) => trace.learned))].map((id) => ({ id })),
      findings: findings.length ? findings : turn.findings,
    };
  });
}

function withMessage(turn, { source, text, metadata }) {
  if (source === "user") return turn;
  if (source === "tool") {
    const named = metadata.name ? { name: metadata.name } : {};
    return withTool(turn, metadata.tool_call_id, { ...named, result: text, status: metadata.status ?? "ok" });
  }
  if (text) turn = { ...turn, parts: [...turn.parts, { type: "text", text }] };
  if (metadata.flagged) turn = { ...turn, findings: [{ kind: "claim", action: "observed" }] };
  const calls = Array.isArray(metadata.tool_calls) ? metadata.tool_calls : [];
  return calls.reduce((turn, { id, name, args }) => withTool(turn, id, { name, args }), turn);
}
