// One conversation's turns and what can be done in it. Turns run on the server whether or not this page is open, so
// whenever a stream does not end well, what is stored decides what is shown.
import { newId, path, refusal, timezone } from "../../lib/api.js";
import { useDraft } from "../../lib/drafts.js";
import { useAction, useLoad, useSession } from "../../lib/hooks.js";
import { useLayoutEffect, useRef, useState } from "../../lib/preact.js";
import { asRunning, newTurn, storedTurns, withEvent, withUnsaved } from "./turns.js";

const PAGE = 200;
const POLL_MS = 1000;
const timesAsked = (turns, text) => turns.filter((turn) => turn.question?.text === text).length;
const asking = (text) => newTurn(newId(), { text, at: Date.now() });

export function useConversation(id, isNew) {
  const { api, has } = useSession();
  const [turns, setTurns] = useState([]);
  const [reach, setReach] = useState(PAGE);
  const [error, setError] = useState(null);
  const [text, setText] = useDraft(`message ${id}`, "");
  // A message that is sent and not yet known to be stored, and how often the same had been asked before it.
  const [sent, setSent] = useDraft(`sent ${id}`);
  // The last request, until its turn ends well.
  const request = useRef(null);
  const stopping = useAction();
  const changeLast = (edit) => setTurns((turns) => (turns.length ? turns.with(-1, edit(turns.at(-1))) : turns));
  const activity = () => api.get(path`chats/${id}/activity`);

  const stored = useLoad(async () => {
    if (isNew) return {};
    const { running } = await activity(); // first, so that the messages of a turn that has ended are all there
    const [messages, outcomes, traces, pauses] = await Promise.all([
      api.all(path`chats/${id}/messages`, { newest_first: true }, reach + 1).catch(noneIfMissing),
      api.all(path`chats/${id}/outcomes`, {}, reach),
      has("traces") ? api.get("traces", { limit: 100 }).then((page) => page.items) : [],
      api.all(path`chats/${id}/pauses`),
    ]);
    const found = storedTurns({ messages: messages.slice(0, reach).reverse(), outcomes, traces, pauses });
    return { found, running, earlier: messages.length > reach };
  }, [reach]);

  useLayoutEffect(() => {
    const { found, running } = stored.data ?? {};
    if (!found) return;
    const isMissing = sent && timesAsked(found, sent.text) <= sent.times;
    const all = isMissing && running ? [...found, asking(sent.text)] : found;
    const last = all.at(-1);
    setTurns(last ? all.with(-1, running ? asRunning(last) : withUnsaved(last, turns.at(-1))) : []);
    if (isMissing && running) return;
    if (isMissing) giveBack(sent.text);
    else setSent(null);
    const { failure } = request.current ?? {};
    if (failure && (isMissing || !last?.error)) setError(failure);
  }, [stored.data]);

  const isCutOff = turns.length > 0 && stored.error;
  useLayoutEffect(() => {
    if (stored.loading || !(stored.data?.running || isCutOff)) return;
    const look = ({ running }) => (!running || isCutOff) && stored.reload();
    const timer = setInterval(() => activity().then(look, () => {}), POLL_MS);
    return () => clearInterval(timer);
  }, [stored.loading]);

  function giveBack(message) {
    setText((since) => [message, since].filter(Boolean).join("\n"));
    setSent(null);
  }

  /** Streams into the last turn, and says whether it ended well. It throws if the server did not take the request. */
  async function follow(route, body, key = newId()) {
    const begun = api.begin(route, { ...body, conversation: id, detach: true }, key);
    const own = (request.current = { route, body, key, begun, isTaken: false, isStopped: false, failure: null });
    setError(null);
    changeLast((turn) => ({ ...turn, busy: true, isStopping: false, error: null, isCancelled: false, unsaved: null }));
    try {
      for await (const event of untilBroken(await begun)) {
        if (event.type === "error") {
          own.failure = !own.isStopped && refusal(0, event.error, event.retry_after);
          break;
        }
        own.isTaken = true;
        if (event.type !== "recalled") setSent(null); // a message is stored right after its recall
        changeLast((turn) => withEvent({ ...turn, pauses: [], isUnanswered: false }, event));
        if (event.type === "done") request.current = null;
      }
      if (own.failure && !own.isTaken && body.token) throw own.failure; // an answer that its pause does not accept
    } catch (error) {
      changeLast((turn) => ({ ...turn, busy: false }));
      throw error;
    }
    if (request.current === own) stored.reload();
    return request.current !== own;
  }

  /** With the key of the last request, if this is the same again, so that nothing is stored or done twice. */
  function ask(message) {
    const { body, key } = request.current ?? {};
    return follow("stream/typed", { message, timezone: timezone() }, body?.message === message ? key : undefined);
  }

  async function send() {
    const message = text.trim();
    setText("");
    const last = turns.at(-1);
    if (last?.isUnanswered && last.question?.text === message && !last.pauses.length) return retry();
    setSent({ text: message, times: timesAsked(turns, message) });
    setTurns([...turns.map((turn) => ({ ...turn, pauses: [] })), asking(message)]);
    try {
      await ask(message);
    } catch (error) {
      setTurns(turns);
      giveBack(text);
      setError(error);
      if (error.code === "conflict") stored.reload();
    }
  }

  async function retry() {
    const { route, body, key, isTaken } = request.current ?? {};
    try {
      // The server may have taken it as a new message, if the first is old or came from elsewhere.
      if (await (isTaken ? follow(route, body, key) : ask(turns.at(-1).question.text))) stored.reload();
    } catch (error) {
      setError(error);
    }
  }

  const stop = () =>
    stopping.run(async () => {
      if (request.current) request.current.isStopped = true;
      await request.current?.begun.catch(() => {});
      await api.post("stop", { conversation: id });
      changeLast((turn) => ({ ...turn, isStopping: true }));
    });

  return {
    turns,
    stored,
    busy: turns.some((turn) => turn.busy),
    text,
    setText,
    error: isCutOff ? { message: `${stored.error.message} This chat will catch up by itself.` } : error,
    send,
    retry,
    answer: (fields) => follow("resume/typed", fields),
    stop,
    stopping,
    showEarlier: () => setReach(reach + PAGE),
  };
}

function noneIfMissing(error) {
  if (error.status !== 404) throw error;
  return [];
}

async function* untilBroken(events) {
  try {
    yield* events;
  } catch {
    // The turn goes on without this connection.
  }
}
